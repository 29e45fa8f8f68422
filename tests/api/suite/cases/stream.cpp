#include "fixtures.h"

CASE(flags_priorities_and_devices_are_kept) {
    int least, greatest, priority, device = -1;
    unsigned flags;
    hipStream_t stream;
    OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    CHECK(least == 1 && greatest == -1);
    for (int wanted : {-9, -1, 0, 1, 9}) {
        OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, wanted));
        OK(hipStreamGetPriority(stream, &priority));
        OK(hipStreamGetFlags(stream, &flags));
        if (has("hipStreamGetDevice")) OK(hipStreamGetDevice(stream, &device));
        EQUAL(priority, std::clamp(wanted, -1, 1));
        CHECK(flags == hipStreamNonBlocking && (device == 0 || !has("hipStreamGetDevice")));
        OK(hipStreamDestroy(stream));
    }
    INVALID(hipStreamCreate(nullptr));
    INVALID(hipStreamCreateWithFlags(&stream, 0x80));
}

CASE(work_runs_in_order_after_the_calls_return) {
    for (hipStream_t stream : {hipStream_t(nullptr), hipStreamLegacy, hipStreamPerThread, new_stream()}) {
        if (stream == hipStreamLegacy && is_before(6, 2)) continue;
        u32 *word = pinned_words();
        Gate gate(stream);
        append(word, 1, stream);
        call_in_order<append_nine>(stream, word);
        append(word, 2, stream);
        Gate::linger();
        RETURNS(hipErrorNotReady, hipStreamQuery(stream));
        EQUAL(*word, 0u);
        gate.blocks([&] { OK(hipStreamSynchronize(stream)); });
        OK(hipStreamQuery(stream));
        EQUAL(*word, 192u);
    }
}

CASE(work_starts_without_being_waited_for) {
    volatile u32 *flag = pinned_words();
    raise_flag<<<1, 1, 0, new_stream()>>>(flag);
    while (*flag == 0) std::this_thread::yield();
}

static void check_waits(hipStream_t later, hipStream_t earlier) {
    u32 *word = pinned_words();
    Gate gate(earlier);
    append(word, 1, earlier);
    append(word, 2, later);
    gate.blocks([&] { OK(hipStreamSynchronize(later)); });
    EQUAL(*word, 12u);
}

// Hangs unless the later stream overtakes the earlier.
static void check_overtakes(hipStream_t later, hipStream_t earlier) {
    Gate gate(earlier);
    raise_flag<<<1, 1, 0, later>>>(gate.flag);
    OK(hipStreamSynchronize(earlier));
}

CASE(the_null_stream_waits_for_blocking_streams) { check_waits(nullptr, new_stream()); }

CASE(blocking_streams_wait_for_the_null_stream) { check_waits(new_stream(), nullptr); }

CASE(the_per_thread_stream_is_a_blocking_stream) {
    check_waits(hipStreamPerThread, nullptr);
    check_waits(nullptr, hipStreamPerThread);
    check_overtakes(hipStreamPerThread, new_stream());
}

CASE(non_blocking_streams_ignore_the_null_stream) {
    check_overtakes(new_stream(hipStreamNonBlocking), nullptr);
    check_overtakes(nullptr, new_stream(hipStreamNonBlocking));
}

CASE(created_streams_overlap) { check_overtakes(new_stream(), new_stream()); }

CASE(a_blocking_copy_waits_for_blocking_streams) {
    hipStream_t stream = new_stream();
    u32 *word = device_word(4);
    Gate gate(stream);
    append(word, 2, stream);
    gate.blocks([&] { EQUAL(value_of(word), 42u); });
}

CASE(each_thread_has_its_own_per_thread_stream) {
    Gate gate(hipStreamPerThread);
    on_another_thread([&] {
        OK(hipStreamQuery(hipStreamPerThread));
        raise_flag<<<1, 1, 0, hipStreamPerThread>>>(gate.flag);
    });
    OK(hipStreamSynchronize(hipStreamPerThread));
}

CASE(spt_calls_take_null_for_the_per_thread_stream) {
    NEEDS(hipMemsetAsync_spt);
    u32 *word = device_word(), *result = pinned_words(), digit = 3, count = 1;
    void *arguments[] = {&word, &digit, &count};
    Gate gate(new_stream());
    OK(hipMemsetAsync_spt(word, 1, 1, nullptr));
    OK(hipLaunchKernel_spt((void *)append_digit, 1, 1, arguments, 0, nullptr));
    OK(hipMemcpyAsync_spt(result, word, 4, hipMemcpyDeviceToHost, nullptr));
    OK(hipStreamSynchronize_spt(nullptr));
    OK(hipStreamQuery_spt(nullptr));
    EQUAL(*result, 13u);
    OK(hipMemcpy_spt(&digit, word, 4, hipMemcpyDeviceToHost));
    EQUAL(digit, 13u);
    gate.open();
}

CASE(a_callback_gets_its_stream_and_holds_up_later_work) {
    static hipStream_t stream = new_stream();
    u32 *word = pinned_words();
    auto callback = [](hipStream_t given, hipError_t status, void *data) {
        CHECK(given == stream && status == hipSuccess);
        Gate::linger();
        append_nine(data);
    };
    append(word, 1, stream);
    OK(hipStreamAddCallback(stream, callback, word, 0));
    append(word, 2, stream);
    OK(hipStreamSynchronize(stream));
    EQUAL(*word, 192u);
    INVALID(hipStreamAddCallback(stream, nullptr, word, 0));
    INVALID(hipStreamAddCallback(stream, callback, word, 1));
    if (has("hipLaunchHostFunc")) INVALID(hipLaunchHostFunc(stream, nullptr, word));
}

CASE(a_destroyed_stream_finishes_its_work) {
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    u32 *word = pinned_words();
    Gate gate(stream);
    append(word, 7, stream);
    gate.blocks([&] { OK(hipStreamDestroy(stream)); });
    EQUAL(*word, 7u);
}

CASE(thousands_of_launches_all_run) {
    for (hipStream_t stream : {hipStream_t(nullptr), new_stream()}) {
        u32 *counter = device_word();
        for (int i = 0; i < 5000; i++) {
            count_threads<<<1, 1, 0, stream>>>(counter);
            if (i < 200) OK(hipStreamSynchronize(stream));
        }
        EQUAL(value_of(counter), 5000u);
    }
}

CASE(threads_start_the_runtime_and_work_together) {
    skip_if_departs("Dead handles", abi_major() >= 7);
    std::vector<std::thread> threads;
    for (u32 id = 0; id < 16; id++) {
        threads.emplace_back([id] {
            for (int round = 0; round < 20; round++) {
                hipStream_t stream = id % 2 ? new_stream() : hipStreamPerThread;
                u32 *word = device_word(id);
                append(word, 3, stream);
                EQUAL(value_of(word), id * 10 + 3);
                OK(hipFree(word));
                if (id % 2) OK(hipStreamDestroy(stream));
            }
        });
    }
    for (auto &thread : threads) thread.join();
}

CASE(the_null_stream_has_no_flags) {
    unsigned flags;
    INVALID(hipStreamGetFlags(nullptr, &flags));
    OK(hipStreamGetFlags(hipStreamPerThread, &flags));
}
