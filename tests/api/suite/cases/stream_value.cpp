// Streams that write values and wait for them.
#include "graphs.h"

namespace {

// Whether a stream stays behind a wait, given time to pass it.
bool is_held(hipStream_t stream) {
    Gate::linger();
    return hipStreamQuery(stream) == hipErrorNotReady;
}

template <class T>
void store(T *word, u64 value) {
    __atomic_store_n(word, T(value), __ATOMIC_SEQ_CST);
}

hipStreamBatchMemOpParams operation(hipStreamBatchMemOpType type, void *address, u64 value,
                                    unsigned flags = 0) {
    hipStreamBatchMemOpParams entry = {};
    entry.waitValue.operation = type, entry.waitValue.address = address;
    entry.waitValue.value64 = value, entry.waitValue.flags = flags;
    return entry;
}

// Leaves a stream that waits for ever, with a kernel behind the wait.
u32 *leave_waiting(hipStream_t stream) {
    static u32 words[1024] __attribute__((aligned(4096)));
    OK(hipHostRegister(words, sizeof words, 0));
    OK(hipStreamWaitValue32(stream, words, 1, hipStreamWaitValueEq));
    append(words + 1, 7, stream);
    return words + 1;
}

}  // namespace

CASE(a_write_takes_its_place_in_the_stream) {
    skip_if_departs("The device", is_before(6, 0));
    u64 *device, *managed, *pinned = (u64 *)pinned_words(4);
    OK(hipMalloc(&device, 16));
    OK(hipMallocManaged(&managed, 16));
    hipStream_t stream = new_stream();
    for (u64 *words : {device, managed, pinned}) {
        OK(hipMemset(words, 0xff, 16));
        OK(hipStreamWriteValue32(stream, words, 4, 0));
        append((u32 *)words, 2, stream);
        OK(hipStreamWriteValue64(stream, words + 1, 0x1122334455667788, 0));
        OK(hipStreamSynchronize(stream));
        CHECK(download(words, 2) == std::vector<u64>{0xffffffff00000000 + 42, 0x1122334455667788});
    }
}

// The kernel is launched for the first time behind the wait, by the thread that will end it.
CASE(a_wait_holds_its_stream_and_what_follows_that) {
    skip_if_departs("The device", is_before(6, 0));
    EQUAL(attribute(hipDeviceAttributeCanUseStreamWaitValue), 1);
    u64 *signal;
    OK(hipExtMallocWithFlags((void **)&signal, 8, hipMallocSignalMemory));
    *signal = 0;
    u32 *word = pinned_words();
    hipStream_t stream = new_stream(), follower = new_stream();
    hipEvent_t event = new_event();
    OK(hipStreamWaitValue64(stream, signal, 5, hipStreamWaitValueGte));
    append(word, 1, stream);
    OK(hipEventRecord(event, stream));
    OK(hipStreamWaitEvent(follower, event, 0));
    append(word, 2, follower);
    store(signal, 4);
    CHECK(is_held(stream) && is_held(follower));
    RETURNS(hipErrorNotReady, hipEventQuery(event));
    EQUAL(*word, 0u);
    store(signal, 6);
    OK(hipEventSynchronize(event));
    OK(hipDeviceSynchronize());
    EQUAL(*word, 12u);
}

CASE(each_comparison_sees_only_the_bits_of_its_mask) {
    skip_if_departs("The device", is_before(6, 0));
    const struct {
        unsigned comparison;
        u64 value, mask, holds, passes;
    } rows[] = {
        {hipStreamWaitValueGte, 0x80000000, 0xffffffff, 0x7fffffff, 0x80000001},
        {hipStreamWaitValueGte, 0x10, 0xff, 0xf0f, 0x10},
        {hipStreamWaitValueEq, 0x12, 0xff, 0x13, 0x7712},
        {hipStreamWaitValueAnd, 0x101, 0xff, 0x1fe, 1},
        {hipStreamWaitValueNor, 0xf0, 0xff, 0x0f, 0xffe},
    };
    u32 *narrow = pinned_words(4);
    u64 *wide = (u64 *)narrow + 1;
    hipStream_t first = new_stream(), second = new_stream();
    for (auto row : rows) {
        store(narrow, row.holds), store(wide, row.holds << 32);
        OK(hipStreamWaitValue32(first, narrow, row.value, row.comparison, row.mask));
        OK(hipStreamWaitValue64(second, wide, row.value << 32, row.comparison, row.mask << 32));
        CHECK(is_held(first) && is_held(second));
        store(narrow, row.passes), store(wide, row.passes << 32);
        OK(hipDeviceSynchronize());
    }
}

CASE(a_write_or_a_kernel_on_another_stream_ends_a_wait) {
    skip_if_departs("The device", is_before(6, 0));
    u32 *flags = upload(Words{0, 0, 0}), *word = device_word();
    hipStream_t first = new_stream(), second = new_stream();
    OK(hipStreamWaitValue32(first, flags, 1, hipStreamWaitValueEq));
    append(word, 2, first);
    raise_flag<<<1, 1, 0, first>>>(flags + 1);
    append(word, 1, second);
    OK(hipStreamWriteValue32(second, flags, 1, 0));
    OK(hipStreamWaitValue32(second, flags + 1, 1, hipStreamWaitValueGte));
    append(word, 3, second);
    OK(hipStreamSynchronize(second));
    EQUAL(value_of(word), 123u);
}

CASE_WITH(more_streams_can_wait_than_there_are_workers, "LAZYHIP_THREADS=1") {
    NOT_ABOUT_HIP();
    u32 *flags = pinned_words(17), *word = device_word();
    for (u32 link = 0; link < 16; link++) {
        hipStream_t stream = new_stream(hipStreamNonBlocking);
        OK(hipStreamWaitValue32(stream, flags + link + 1, 1, hipStreamWaitValueEq));
        OK(hipStreamWriteValue32(stream, flags + link, 1, 0));
    }
    append(word, 5, nullptr);
    EQUAL(value_of(word), 5u);
    EQUAL(flags[0], 0u);
    // Nothing but lazyhip's own threads can now find the value.
    store(flags + 16, 1);
    while (!__atomic_load_n(flags, __ATOMIC_SEQ_CST)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

CASE(a_graph_that_is_launched_behind_a_wait_keeps_its_order) {
    NOT_ABOUT_HIP();
    u32 *flag = pinned_words(), *word = device_word();
    hipGraph_t graph = new_graph();
    add_append(graph, {add_append(graph, {}, word, 1)}, word, 2);
    hipGraphExec_t exec = instantiate(graph);
    hipStream_t held = new_stream(), other = new_stream();
    OK(hipGraphLaunch(exec, other));
    OK(hipStreamWaitValue32(held, flag, 1, hipStreamWaitValueEq));
    OK(hipGraphLaunch(exec, held));
    OK(hipGraphLaunch(exec, other));
    CHECK(is_held(other));
    store(flag, 1);
    OK(hipStreamSynchronize(other));
    EQUAL(value_of(word), 121212u);
}

CASE(a_batch_runs_in_its_order) {
    skip_if_departs("Unfinished calls");
    u32 *words = pinned_words(4);
    hipStream_t stream = new_stream();
    hipStreamBatchMemOpParams batch[] = {
        operation(hipStreamMemOpWriteValue32, words, 3),
        operation(hipStreamMemOpWaitValue32, words + 1, 1, hipStreamWaitValueEq),
        operation(hipStreamMemOpWriteValue64, words + 2, u64(5) << 32 | 4),
        operation(hipStreamMemOpWaitValue64, words + 2, 4, hipStreamWaitValueGte),
    };
    OK(hipStreamBatchMemOp(stream, 4, batch, 0));
    CHECK(is_held(stream));
    EQUAL(words[2], 0u);
    store(words + 1, 1);
    OK(hipStreamSynchronize(stream));
    CHECK(Words(words, words + 4) == Words{3, 1, 4, 5});
}

CASE(a_batch_node_is_read_back_and_changed) {
    NEEDS(hipGraphAddBatchMemOpNode);
    u32 *word = device_word();
    hipCtx_t context;
    OK(hipCtxCreate(&context, 0, 0));
    auto write = operation(hipStreamMemOpWriteValue32, word, 4);
    hipBatchMemOpNodeParams given = {context, 1, &write, 0}, read;
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add_node(hipGraphAddBatchMemOpNode, graph, {}, &given);
    hipGraphNode_t kernel = add_append(graph, {node}, word, 2);
    EQUAL(type_of(node), hipGraphNodeTypeBatchMemOp);
    OK(hipGraphBatchMemOpNodeGetParams(node, &read));
    CHECK(read.ctx == context && read.count == 1 && read.paramArray->writeValue.value == 4);
    hipGraphExec_t exec = instantiate(graph);
    run(exec);
    EQUAL(value_of(word), 42u);

    write.writeValue.value = 5;
    OK(hipGraphExecBatchMemOpNodeSetParams(exec, node, &given));
    run(exec);
    EQUAL(value_of(word), 52u);
    write.writeValue.value = 6;
    OK(hipGraphBatchMemOpNodeSetParams(node, &given));
    run(graph);
    EQUAL(value_of(word), 62u);

    INVALID(hipGraphBatchMemOpNodeGetParams(nullptr, &read));
    INVALID(hipGraphBatchMemOpNodeGetParams(node, nullptr));
    given.count = 0;
    INVALID(hipGraphAddBatchMemOpNode(&node, graph, nullptr, 0, &given));
    skip_if_departs("Unchecked input");
    INVALID(hipGraphBatchMemOpNodeGetParams(kernel, &read));
}

CASE(captured_writes_and_waits_order_the_branches_of_a_graph) {
    skip_if_departs("Lost work");
    u32 *flag = device_word(), *word = device_word();
    hipStream_t first = new_stream(), second = new_stream();
    hipEvent_t event = new_event();
    OK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
    OK(hipEventRecord(event, first));
    OK(hipStreamWaitEvent(second, event, 0));
    OK(hipStreamWaitValue32(first, flag, 1, hipStreamWaitValueEq));
    append(word, 2, first);
    append(word, 1, second);
    OK(hipStreamWriteValue32(second, flag, 1, 0));
    OK(hipEventRecord(event, second));
    OK(hipStreamWaitEvent(first, event, 0));
    OK(hipStreamWriteValue32(first, flag, 0, 0));
    hipGraph_t graph;
    OK(hipStreamEndCapture(first, &graph));
    EQUAL(value_of(word), 0u);
    hipGraphExec_t exec = instantiate(graph);
    run(exec), run(exec, first);
    EQUAL(value_of(word), 1212u);
}

CASE(bad_values_are_refused) {
    u32 *words = upload(Words{0, 0, 0}), on_host = 0;
    hipStream_t stream = new_stream(), dead = new_stream();
    INVALID(hipStreamWriteValue32(stream, nullptr, 1, 0));
    INVALID(hipStreamWriteValue64(stream, &on_host, 1, 0));
    INVALID(hipStreamWaitValue32(stream, &on_host, 0, hipStreamWaitValueEq));
    skip_if_departs("Unchecked input");
    INVALID(hipStreamWaitValue32(stream, words, 0, 4));
    INVALID(hipStreamWriteValue32(stream, (char *)words + 1, 1, 0));
    INVALID(hipStreamWaitValue64(stream, words + 1, 0, hipStreamWaitValueEq));
    INVALID(hipStreamWriteValue64(stream, words + 2, 1, 0));
    OK(hipStreamDestroy(dead));
    RETURNS(hipErrorContextIsDestroyed, hipStreamWriteValue32(dead, words, 1, 0));

    std::vector batch(257, operation(hipStreamMemOpWriteValue32, words, 1));
    INVALID(hipStreamBatchMemOp(stream, 0, batch.data(), 0));
    INVALID(hipStreamBatchMemOp(stream, 257, batch.data(), 0));
    INVALID(hipStreamBatchMemOp(stream, 1, batch.data(), 1));
    INVALID(hipStreamBatchMemOp(stream, 1, nullptr, 0));
    for (auto last : {operation(hipStreamMemOpBarrier, words, 0), operation(hipStreamMemOpWaitValue32, 0, 0)}) {
        batch[1] = last;
        INVALID(hipStreamBatchMemOp(stream, 2, batch.data(), 0));
    }
    EQUAL(value_of(words), 0u);
}

CASE(a_reset_discards_the_work_behind_an_endless_wait) {
    skip_if_departs("Exit and unloading");
    static u32 *word = leave_waiting(new_stream());
    CHECK(stderr_of([] { OK(hipDeviceReset()); }).find("waits for a value") != std::string::npos);
    EQUAL(*word, 0u);
    EQUAL(value_of(device_word(3)), 3u);
}

CASE(an_endless_wait_stops_neither_the_closing_of_a_library_nor_the_exit) {
    skip_if_departs("Exit and unloading");
    Plugin plugin("plugin.so");
    leave_waiting(new_stream());
}
