// Memory, events and pools that two processes share.
#include <sys/stat.h>

#include "sharing.h"

static hipIpcMemHandle_t handle_of(void *memory) {
    hipIpcMemHandle_t handle;
    OK(hipIpcGetMemHandle(&handle, memory));
    return handle;
}

static hipIpcEventHandle_t handle_of(hipEvent_t event) {
    hipIpcEventHandle_t handle;
    OK(hipIpcGetEventHandle(&handle, event));
    return handle;
}

static hipError_t try_to_open(hipIpcMemHandle_t handle, u32 **memory) {
    return hipIpcOpenMemHandle(reinterpret_cast<void **>(memory), handle, hipIpcMemLazyEnablePeerAccess);
}

static u32 *open_memory(Line &line) {
    u32 *memory;
    OK(try_to_open(line.receive<hipIpcMemHandle_t>(), &memory));
    return memory;
}

static hipEvent_t open_event(Line &line) {
    hipEvent_t event;
    OK(hipIpcOpenEventHandle(&event, line.receive<hipIpcEventHandle_t>()));
    return event;
}

static hipEvent_t shareable_event() { return new_event(hipEventInterprocess | hipEventDisableTiming); }

CASE(both_processes_see_one_allocation) {
    need_real_device();
    Partner owner([](Line line) {
        u32 *words = upload(counting(3));
        OK(hipDeviceSynchronize());
        for (u32 *place : {words, words + 1}) line.send(handle_of(place));
        line.receive();
        EQUAL(download(words, 3), Words{1, 27, 3});
        OK(hipFree(words));
    });
    u32 *words = open_memory(owner), *second = open_memory(owner);
    EQUAL(second, words + 1);
    EQUAL(download(words, 3), counting(3));
    void *base;
    size_t size;
    OK(hipMemGetAddressRange(&base, &size, second));
    CHECK(base == words && size == 12);
    hipIpcMemHandle_t again;
    INVALID(hipIpcGetMemHandle(&again, words));
    INVALID(hipFree(words));

    OK(hipIpcCloseMemHandle(second));
    append(second, 7, nullptr);
    OK(hipIpcCloseMemHandle(words));
    INVALID(hipIpcCloseMemHandle(words));
    owner.send();
    owner.wait_for_end();
}

CASE(an_event_orders_the_streams_of_two_processes) {
    need_real_device();
    Partner first([](Line line) {
        u32 *word = device_word();
        hipStream_t stream = new_stream();
        hipEvent_t event = shareable_event();
        line.send(handle_of(word));
        line.send(handle_of(event));
        line.receive();
        Gate gate(stream);
        append(word, 1, stream);
        OK(hipEventRecord(event, stream));
        line.send();
        line.receive();
        gate.open();
        // By now the other process has recorded it too.
        OK(hipEventSynchronize(event));
        EQUAL(value_of(word), 12u);
        line.send();
        line.receive();
    });
    u32 *word = open_memory(first);
    hipEvent_t event = open_event(first);
    hipStream_t stream = new_stream();
    append(device_word(), 0, stream);
    OK(hipStreamSynchronize(stream));
    OK(hipEventQuery(event));
    first.send();
    first.receive();
    RETURNS(hipErrorNotReady, hipEventQuery(event));
    OK(hipStreamWaitEvent(stream, event, 0));
    append(word, 2, stream);
    OK(hipEventRecord(event, stream));
    Gate::linger();
    RETURNS(hipErrorNotReady, hipStreamQuery(stream));
    first.send();
    first.receive();
    float milliseconds;
    RETURNS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, event, event));
    OK(hipEventDestroy(event));
    OK(hipIpcCloseMemHandle(word));
    first.send();
    first.wait_for_end();
}

// A GPU's driver may wait for the device when it exports.
CASE_WITH(an_export_keeps_what_was_submitted_before_it, "LAZYHIP_BACKEND=cpu") {
    const u32 count = 3 << 20, rounds = 4;
    Partner owner([&](Line line) {
        u32 *words = upload(Words(count));
        hipStream_t stream = new_stream(), held = new_stream(hipStreamNonBlocking);
        hipEvent_t event = shareable_event();
        Gate gate(held);
        OK(hipEventRecord(event, held));
        for (u32 digit = 1; digit <= rounds; digit++) append_digit<<<count / 256, 256, 0, stream>>>(words, digit, count);
        hipIpcMemHandle_t handle = handle_of(words);
        OK(hipStreamSynchronize(stream));
        line.send(handle);
        line.send(handle_of(event));
        line.receive();
        gate.open();
        line.receive();
    });
    EQUAL(download(open_memory(owner), count), Words(count, 1234));
    hipEvent_t event = open_event(owner);
    RETURNS(hipErrorNotReady, hipEventQuery(event));
    owner.send();
    OK(hipEventSynchronize(event));
    owner.send();
    owner.wait_for_end();
}

// Past 2,048 allocations, small ones share their pages.
CASE_WITH(small_allocations_are_shared_one_by_one_and_cost_no_descriptor_until_then, "LAZYHIP_BACKEND=cpu") {
    Partner owner([](Line line) {
        std::vector<u32 *> all{device_word()};
        const size_t descriptors = open_descriptors();
        for (u32 index = 1; index < 2100; index++) all.push_back(device_word(index));
        EQUAL(open_descriptors(), descriptors);
        for (int index : {2090, 2091, 2092}) line.send(handle_of(all[index]));
        OK(hipFree(all[2092]));
        line.send();
        line.receive();
        EQUAL(Words{value_of(all[2089]), value_of(all[2090]), value_of(all[2091])}, Words{2089, 20901, 20912});
    });
    u32 *first = open_memory(owner), *second = open_memory(owner), *third;
    auto stale = owner.receive<hipIpcMemHandle_t>();
    owner.receive();
    INVALID(try_to_open(stale, &third));
    append(first, 1, nullptr), append(second, 2, nullptr);
    OK(hipDeviceSynchronize());
    owner.send();
    owner.wait_for_end();
}

CASE(bad_and_stale_handles_are_refused) {
    need_real_device();
    Partner owner([](Line line) {
        u32 *kept = device_word(), *freed = device_word();
        hipIpcMemHandle_t stale = handle_of(freed);
        OK(hipFree(freed));
        for (hipIpcMemHandle_t handle : {handle_of(kept), stale}) line.send(handle);
        line.send(handle_of(shareable_event()));
        line.receive();
    });
    auto good = owner.receive<hipIpcMemHandle_t>(), stale = owner.receive<hipIpcMemHandle_t>(),
         of_event = owner.receive<hipIpcMemHandle_t>();
    u32 *memory, *own = device_word(), on_host;
    for (hipIpcMemHandle_t bad : {hipIpcMemHandle_t{}, stale, of_event}) INVALID(try_to_open(bad, &memory));
    // Bytes 12 to 15 are the exporter's id, and another would name a process that is not this case's.
    for (size_t byte = 0; byte < 56; byte += byte == 11 ? 5 : 1) {
        hipIpcMemHandle_t damaged = good;
        damaged.reserved[byte] ^= 0x40;
        INVALID(try_to_open(damaged, &memory));
    }
    INVALID(try_to_open(good, nullptr));
    INVALID(hipIpcOpenMemHandle(reinterpret_cast<void **>(&memory), good, is_before(6, 0) ? 2 : 0));
    RETURNS(hipErrorInvalidContext, try_to_open(handle_of(own), &memory));
    hipIpcMemHandle_t handle;
    for (u32 *bad : {(u32 *)nullptr, &on_host, pinned_words(), own + 1}) INVALID(hipIpcGetMemHandle(&handle, bad));
    INVALID(hipIpcGetMemHandle(nullptr, own));
    for (u32 *bad : {(u32 *)nullptr, own}) INVALID(hipIpcCloseMemHandle(bad));

    hipEvent_t event;
    hipIpcEventHandle_t for_event{};
    INVALID(hipIpcOpenEventHandle(&event, for_event));
    memcpy(&for_event, &good, sizeof good);
    INVALID(hipIpcOpenEventHandle(&event, for_event));
    RETURNS(hipErrorInvalidContext, hipIpcOpenEventHandle(&event, handle_of(shareable_event())));
    RETURNS(hipErrorInvalidConfiguration, hipIpcGetEventHandle(&for_event, new_event()));
    INVALID(hipIpcGetEventHandle(&for_event, nullptr));

    owner.send();
    owner.wait_for_end();
    INVALID(try_to_open(good, &memory));
}

// It kills a process whose kernel is running, which is not for a GPU that others use.
CASE_WITH(faults_tell_of_an_exporter_that_has_crashed, "LAZYHIP_BACKEND=cpu") {
    Partner owner([](Line line) {
        hipEvent_t event = shareable_event();
        line.send(handle_of(device_word(5)));
        Gate gate(nullptr);
        OK(hipEventRecord(event, nullptr));
        line.send(handle_of(event));
        line.receive();
    });
    u32 *word = open_memory(owner);
    hipEvent_t event = open_event(owner);
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    OK(hipStreamWaitEvent(stream, event, 0));
    std::thread killer([&] { Gate::linger(), owner.crash(); });
    RETURNS(hipErrorLaunchFailure, hipEventSynchronize(event));
    killer.join();
    RETURNS(hipErrorLaunchFailure, hipEventQuery(event));
    RETURNS(hipErrorLaunchFailure, hipStreamSynchronize(stream));
    EQUAL(value_of(word), 5u);
}

CASE_WITH(what_is_shared_has_no_name_and_is_closed_to_other_users_and_to_forks, "LAZYHIP_BACKEND=cpu") {
    u32 *word = device_word(5);
    hipEvent_t event = shareable_event();
    handle_of(word), handle_of(event);
    auto shared_files = [] {
        int count = 0;
        for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd")) {
            if (!mentions(std::filesystem::read_symlink(entry), "/memfd:lazyhip")) continue;
            struct stat file;
            CHECK(stat(entry.path().c_str(), &file) == 0 && file.st_nlink == 0 && (file.st_mode & 0777) == 0600);
            CHECK(fcntl(std::stoi(entry.path().filename()), F_GETFD) == FD_CLOEXEC);
            count++;
        }
        return count;
    };
    EQUAL(shared_files(), 3);
    EQUAL(ending_of([&] { REFUSED(hipFree(word)), REFUSED(hipEventDestroy(event)); }).status, 0);
    EQUAL(ending_of([&] { *word = 6; }).status, -SIGSEGV);
    EQUAL(value_of(word), 5u);
    OK(hipFree(word));
    OK(hipEventDestroy(event));
    EQUAL(shared_files(), 1);
}

CASE_WITH(an_export_that_finds_no_descriptor_or_room_fails_and_loses_nothing, "LAZYHIP_BACKEND=cpu") {
    u32 *word = device_word(5);
    for (int resource : {RLIMIT_NOFILE, RLIMIT_FSIZE}) {
        rlimit usual, none;
        CHECK(getrlimit(resource, &usual) == 0);
        none = {0, usual.rlim_max};
        hipIpcMemHandle_t handle;
        // The message would be written to a file.
        close(STDERR_FILENO), open("/dev/null", O_WRONLY);
        setrlimit(resource, &none);
        hipError_t status = hipIpcGetMemHandle(&handle, word);
        setrlimit(resource, &usual);
        EQUAL(status, hipErrorOutOfMemory);
    }
    handle_of(word);
    EQUAL(value_of(word), 5u);
}

static hipMemPool_t new_pool(hipMemAllocationHandleType handle) {
    hipMemPoolProps wanted{hipMemAllocationTypePinned, handle, {hipMemLocationTypeDevice, 0}};
    hipMemPool_t pool;
    OK(hipMemPoolCreate(&pool, &wanted));
    return pool;
}

CASE(a_pool_shares_what_is_allocated_from_it) {
    need_real_device();
    const hipMemAllocationHandleType type = hipMemHandleTypePosixFileDescriptor;
    Partner owner([&](Line line) {
        hipMemPool_t pool = new_pool(type);
        int descriptor;
        OK(hipMemPoolExportToShareableHandle(&descriptor, pool, type, 0));
        line.send_descriptor(descriptor);
        u32 *word;
        for (hipMemPool_t source : {new_pool(type), pool}) {
            OK(hipMallocFromPoolAsync(reinterpret_cast<void **>(&word), 4, source, nullptr));
            OK(hipMemsetD32(word, 1, 1));
            OK(hipDeviceSynchronize());
            hipMemPoolPtrExportData data;
            OK(hipMemPoolExportPointer(&data, word));
            line.send(data);
        }
        line.receive();
        EQUAL(value_of(word), 12u);
        OK(hipFreeAsync(word, nullptr));
    });
    EQUAL(attribute(hipDeviceAttributeMemoryPoolSupportedHandleTypes), int(type));
    hipMemPool_t pool;
    int descriptor = owner.receive_descriptor(), other = open("/dev/null", O_RDWR);
    OK(hipMemPoolImportFromShareableHandle(&pool, (void *)uintptr_t(descriptor), type, 0));
    auto foreign = owner.receive<hipMemPoolPtrExportData>(), data = owner.receive<hipMemPoolPtrExportData>();
    void *word;
    INVALID(hipMemPoolImportPointer(&word, pool, &foreign));
    INVALID(hipMallocFromPoolAsync(&word, 4, pool, nullptr));
    OK(hipMemPoolImportPointer(&word, pool, &data));
    append(static_cast<u32 *>(word), 2, nullptr);
    OK(hipFreeAsync(word, nullptr));
    OK(hipDeviceSynchronize());
    OK(hipMemPoolDestroy(pool));
    owner.send();
    owner.wait_for_end();

    INVALID(hipMemPoolImportPointer(&word, pool, &data));
    INVALID(hipMemPoolImportFromShareableHandle(&pool, &other, type, 0));
    INVALID(hipMemPoolExportToShareableHandle(&descriptor, new_pool(hipMemHandleTypeNone), type, 0));
    INVALID(hipMemPoolExportPointer(&data, device_word()));
}
