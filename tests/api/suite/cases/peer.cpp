// Several devices. AMD's runtime is slow to start on each, so a case covers a whole subject.
#include <cstring>
#include <utility>

#include "device/variables.h"
#include "processes.h"

#define CASE_ON_DEVICES(name) CASE_WITH(name, "LAZYHIP_DEVICES=2")

// How many devices there are, up to the two that the cases use.
static int devices() {
    int count = 0;
    OK(hipGetDeviceCount(&count));
    return std::min(count, 2);
}

static void need_two_devices() {
    if (backend() == "nvidia" && devices() < 2) skip("it needs two GPUs");
    EQUAL(devices(), 2);
}

static void need_peers() {
    need_two_devices();
    int can = -1;
    OK(hipDeviceCanAccessPeer(&can, 0, 1));
    if (backend() == "nvidia" && !can) skip("these GPUs cannot reach each other");
    EQUAL(can, 1);
}

// Runs `body` with a device current, and then makes device 0 current.
template <class Body>
static auto on(int device, Body body) {
    struct Back {
        ~Back() { OK(hipSetDevice(0)); }
    } back;
    OK(hipSetDevice(device));
    return body();
}

static u32 *upload_to(int device, const Words &words) {
    return on(device, [&] { return upload(words); });
}

static hipStream_t stream_on(int device) {
    return on(device, [] { return new_stream(hipStreamNonBlocking); });
}

// Whether a kernel of the current device can append a digit to the word.
static bool reaches(u32 *word) {
    append(word, 1, nullptr);
    hipError_t status = hipDeviceSynchronize();
    CHECK(status == hipSuccess || status == hipErrorIllegalAddress);
    return status == hipSuccess;
}

CASE_ON_DEVICES(each_device_has_its_own_identity_variables_and_work) {
    need_two_devices();
    hipUUID uuids[2];
    for (int device : {0, 1}) {
        char bus[32];
        int found = -1;
        OK(hipDeviceGetUuid(&uuids[device], device));
        OK(hipDeviceGetPCIBusId(bus, sizeof bus, device));
        OK(hipDeviceGetByPCIBusId(&found, bus));
        EQUAL(found, device);
        hipPointerAttribute_t place;
        OK(hipPointerGetAttributes(&place, upload_to(device, {0})));
        EQUAL(place.device, device);
    }
    CHECK(memcmp(&uuids[0], &uuids[1], sizeof(hipUUID)) != 0);

    auto table = [] {
        Words words(4);
        OK(hipMemcpyFromSymbol(words.data(), table_symbol, 16));
        return words;
    };
    on(1, [] { scale_table<<<1, 4>>>(); });
    EQUAL(on(1, table), Words{3, 6, 9, 12});
    EQUAL(table(), Words{1, 2, 3, 4});

    // The host's memory is every device's, whichever was current when it was made.
    static u32 registered[1024];
    u32 *pinned = pinned_words(), *managed, *mapped;
    OK(hipMallocManaged(&managed, 4));
    OK(hipHostRegister(registered, sizeof registered, hipHostRegisterPortable));
    OK(hipHostGetDevicePointer((void **)&mapped, registered, 0));
    *managed = 0;
    for (u32 *word : {pinned, managed, mapped})
        for (int device : {1, 0}) CHECK(on(device, [&] { return reaches(word); }));
    EQUAL((Words{*pinned, *managed, *registered}), Words(3, 11));

    // A wait for one device, and its reset, leave the other alone.
    u32 *word = upload_to(1, {4});
    hipStream_t stream = stream_on(1);
    Gate gate = on(1, [&] { return Gate(stream); });
    OK(hipDeviceSynchronize());
    RETURNS(hipErrorNotReady, hipStreamQuery(stream));
    gate.blocks([] { on(1, [] { OK(hipDeviceSynchronize()); }); });
    OK(hipDeviceReset());
    on(1, [&] { append(word, 2, stream); });
    OK(hipStreamSynchronize(stream));
    EQUAL(on(1, [&] { return value_of(word); }), 42u);
}

CASE_ON_DEVICES(access_is_enabled_and_disabled_in_one_direction) {
    int value = -1;
    unsigned kind = 0, hops = 0;
    INVALID(hipDeviceCanAccessPeer(nullptr, 0, 1));
    RETURNS(hipErrorInvalidDevice, hipDeviceCanAccessPeer(&value, 0, 99));
    RETURNS(hipErrorInvalidDevice, hipDeviceGetP2PAttribute(&value, hipDevP2PAttrAccessSupported, 0, 0));
    INVALID(hipExtGetLinkTypeAndHopCount(0, 0, &kind, &hops));
    RETURNS(hipErrorInvalidDevice, hipExtGetLinkTypeAndHopCount(0, 99, &kind, &hops));
    for (int bad : {0, -1, 99}) {
        RETURNS(hipErrorInvalidDevice, hipDeviceEnablePeerAccess(bad, 0));
        RETURNS(hipErrorInvalidDevice, hipDeviceDisablePeerAccess(bad));
    }
    need_peers();
    OK(hipDeviceGetP2PAttribute(&value, hipDevP2PAttrAccessSupported, 1, 0));
    EQUAL(value, 1);
    INVALID(hipDeviceGetP2PAttribute(&value, hipDeviceP2PAttr(77), 0, 1));
    INVALID(hipExtGetLinkTypeAndHopCount(0, 1, &kind, nullptr));
    OK(hipExtGetLinkTypeAndHopCount(0, 1, &kind, &hops));
    OK(hipDeviceGetP2PAttribute(&value, hipDevP2PAttrPerformanceRank, 0, 1));
    CHECK(hops == 1 && (kind == 2 || kind == 4) && value == int(kind));

    u32 *earlier = upload_to(1, {2});
    INVALID(hipDeviceEnablePeerAccess(1, 1));
    RETURNS(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(1));
    OK(hipDeviceEnablePeerAccess(1, 0));
    RETURNS(hipErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(1, 0));
    RETURNS(hipErrorPeerAccessNotEnabled, on(1, [] { return hipDeviceDisablePeerAccess(0); }));
    u32 *later = upload_to(1, {3});
    CHECK(reaches(earlier) && reaches(later));
    EQUAL((Words{value_of(earlier), value_of(later)}), Words{21, 31});
    OK(hipDeviceReset());
    OK(hipDeviceDisablePeerAccess(1));
    RETURNS(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(1));
}

CASE_ON_DEVICES(a_kernel_without_access_faults) {
    need_two_devices();
    if (backend() != "cpu") skip("only the CPU carries on after a fault");
    static u32 *word = upload_to(1, {2}), *own = device_word(), *variable;
    on(1, [] { OK(hipGetSymbolAddress((void **)&variable, table_symbol)); });
    CHECK(mentions(stderr_of([] { CHECK(!reaches(word)); }), "to which device 0 has no access"));
    OK(on(1, hipDeviceSynchronize));
    CHECK(!reaches(variable));

    hipCtx_t context;
    OK(hipDevicePrimaryCtxRetain(&context, 1));
    RETURNS(hipErrorInvalidContext, hipCtxEnablePeerAccess(hipCtx_t(word), 0));
    OK(hipCtxEnablePeerAccess(context, 0));
    CHECK(reaches(variable) && !on(1, [] { return reaches(own); }));
    // Kernels that were launched with access keep it, and a free waits for them.
    u32 *freed = upload_to(1, {0});
    for (u32 *target : {freed, word}) {
        Gate gate(nullptr);
        append(target, 5, nullptr);
        gate.blocks([&] { OK(target == freed ? hipFree(freed) : hipCtxDisablePeerAccess(context)); });
        OK(hipDeviceSynchronize());
    }
    CHECK(!reaches(word));
    EQUAL(value_of(word), 25u);
}

CASE_ON_DEVICES(a_pool_gives_access_to_what_it_has_lent_and_will_lend) {
    skip_if_departs("Lost work", is_before(5, 3));
    need_peers();
    hipMemPool_t pool;
    OK(hipDeviceGetDefaultMemPool(&pool, 1));
    auto lend = [stream = stream_on(1)] {
        return on(1, [&] {
            u32 *word;
            OK(hipMallocAsync(&word, 4, stream));
            OK(hipMemsetAsync(word, 0, 4, stream));
            OK(hipStreamSynchronize(stream));
            return word;
        });
    };
    hipMemAccessDesc access{{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
    auto flags = [&] {
        hipMemAccessFlags flags;
        OK(hipMemPoolGetAccess(&flags, pool, &access.location));
        return flags;
    };
    u32 *earlier = lend();
    EQUAL(flags(), hipMemAccessFlagsProtNone);
    OK(hipMemPoolSetAccess(pool, &access, 1));
    EQUAL(flags(), hipMemAccessFlagsProtReadWrite);
    u32 *later = lend();
    CHECK(reaches(earlier) && reaches(later));
    EQUAL(value_of(earlier) + value_of(later), 2u);
    access.flags = hipMemAccessFlagsProtNone;
    RETURNS(is_before(6, 2) ? hipSuccess : hipErrorInvalidDevice, hipMemPoolSetAccess(pool, &access, 1));
}

CASE_ON_DEVICES(copies_fills_and_events_cross_devices_without_access) {
    need_two_devices();
    u32 *here = upload(counting(4)), *there = upload_to(1, Words(4)), *back = upload(Words(4));
    RETURNS(hipErrorInvalidDevice, hipMemcpyPeer(there, 99, here, 0, 16));
    RETURNS(hipErrorInvalidDevice, hipMemcpyPeerAsync(there, 1, here, -1, 16));
    OK(hipMemcpyPeer(there, 1, here, 0, 16));
    EQUAL(download(there, 4), counting(4));

    hipStream_t first = stream_on(0), second = stream_on(1);
    hipEvent_t sent = new_event(), changed = on(1, [] { return new_event(); });
    on(1, [&] { append(there, 0, second); });
    OK(hipStreamSynchronize(second));
    Gate gate(first);
    append(here, 2, first);
    OK(hipMemcpyPeerAsync(there, 1, here, 0, 16, first));
    OK(hipEventRecord(sent, first));
    OK(hipStreamWaitEvent(second, sent, 0));
    on(1, [&] { append(there, 3, second), OK(hipEventRecord(changed, second)); });
    OK(hipStreamWaitEvent(first, changed, 0));
    OK(hipMemcpyAsync(back, there, 16, hipMemcpyDefault, first));
    gate.blocks([&] { OK(hipEventSynchronize(changed)); });
    OK(hipStreamSynchronize(first));
    EQUAL(download(back, 4), Words{123, 2, 3, 4});

    float time;
    RETURNS(hipErrorInvalidHandle, hipEventElapsedTime(&time, sent, changed));
    RETURNS(hipErrorInvalidHandle, hipEventRecord(sent, second));

    skip_if_departs("Several devices");
    OK(hipMemsetAsync(there, 1, 8, first));
    OK(hipMemcpyAsync(back, there, 16, hipMemcpyDefault, first));
    OK(hipStreamSynchronize(first));
    EQUAL(download(back, 4), Words{0x01010101, 0x01010101, 3, 4});
}

// The rest also run on a single GPU.

CASE_ON_DEVICES(the_first_valid_device_is_used_until_one_is_set) {
    NEEDS(hipMemcpyBatchAsync);  // Earlier releases only declare the function.
    int last = devices() - 1, list[] = {last, 0}, bad = 99, current = -1;
    INVALID(hipSetValidDevices(nullptr, 1));
    INVALID(hipSetValidDevices(list, -1));
    INVALID(hipSetValidDevices(list, 99));
    RETURNS(hipErrorInvalidDevice, hipSetValidDevices(&bad, 1));
    OK(hipSetValidDevices(nullptr, 0));
    for (int expected : {last, 0}) {
        OK(hipSetValidDevices(list, last + 1));
        OK(hipGetDevice(&current));
        EQUAL(current, expected);
        OK(hipSetDevice(0));
    }
}

CASE_ON_DEVICES(a_box_is_copied_between_devices) {
    NEEDS(hipMemcpy3DPeer);
    int last = devices() - 1;
    u32 *from = upload(counting(27)), *to = upload_to(last, Words(8));
    hipMemcpy3DPeerParms copy{};
    copy.srcPtr = {from, 12, 12, 3}, copy.srcPos = {4, 1, 1};
    copy.dstPtr = {to, 8, 8, 2}, copy.dstDevice = last;
    copy.extent = {8, 2, 2};
    OK(hipMemcpy3DPeer(&copy));
    EQUAL(download(to, 8), Words{14, 15, 17, 18, 23, 24, 26, 27});
    hipStream_t stream = new_stream();
    copy.srcPos = {};
    OK(hipMemcpy3DPeerAsync(&copy, stream));
    OK(hipStreamSynchronize(stream));
    EQUAL(download(to, 8), Words{1, 2, 4, 5, 10, 11, 13, 14});

    INVALID(hipMemcpyPeer(to, last, from, 0, 1 << 20));
    INVALID(hipMemcpy3DPeer(nullptr));
    copy.extent.depth = 3;
    INVALID(hipMemcpy3DPeerAsync(&copy, stream));
    copy.extent.depth = 2, copy.srcDevice = 99;
    RETURNS(hipErrorInvalidDevice, hipMemcpy3DPeer(&copy));
}

CASE_ON_DEVICES(batches_of_copies_run_in_stream_order) {
    NEEDS(hipMemcpyBatchAsync);
    u32 *here = upload(counting(27)), *there = upload_to(devices() - 1, Words(8)), *pinned = pinned_words(8), host = 9;
    hipStream_t stream = new_stream();
    void *targets[] = {there, there + 2, pinned}, *sources[] = {here, &host, here + 4};
    size_t sizes[] = {8, 4, 4}, failed = 7;
    auto batch = [&](size_t count, hipMemcpyAttributes *attributes = nullptr, size_t *firsts = nullptr) {
        return hipMemcpyBatchAsync(targets, sources, sizes, count, attributes, firsts, attributes ? 2 : 0, &failed,
                                   stream);
    };
    append(here, 5, stream);
    OK(batch(3));
    OK(hipStreamSynchronize(stream));
    EQUAL(download(there, 4), Words{15, 2, 9, 0});
    CHECK(*pinned == 5 && failed == SIZE_MAX);
    INVALID(batch(0));
    INVALID(hipMemcpyBatchAsync(targets, nullptr, sizes, 3, nullptr, nullptr, 0, &failed, stream));

    hipMemcpy3DBatchOp boxes[2] = {};
    for (hipMemcpy3DBatchOp &box : boxes) {
        box.src.type = box.dst.type = hipMemcpyOperandTypePointer;
        box.src.op.ptr = {here + 13, 12, 3}, box.dst.op.ptr = {&box == boxes ? there : pinned, 8, 2};
        box.extent = {8, 2, 2}, box.srcAccessOrder = hipMemcpySrcAccessOrderStream;
    }
    INVALID(hipMemcpy3DBatchAsync(2, boxes, &failed, 1, stream));
    INVALID(hipMemcpy3DBatchAsync(0, boxes, &failed, 0, stream));
    INVALID(hipMemcpy3DBatchAsync(2, nullptr, &failed, 0, stream));
    OK(hipMemcpy3DBatchAsync(2, boxes, &failed, 0, stream));
    OK(hipStreamSynchronize(stream));
    const Words box{14, 15, 17, 18, 23, 24, 26, 27};
    EQUAL(download(there, 8), box);
    EQUAL(Words(pinned, pinned + 8), box);

    skip_if_departs("Several devices");
    // A bad item is named, and keeps the whole batch from running.
    sources[1] = nullptr;
    INVALID(batch(3));
    EQUAL(failed, 1u);
    boxes[0].src.op.ptr = {here}, boxes[1].src.op.ptr.rowLength = 7;
    REFUSED(hipMemcpy3DBatchAsync(2, boxes, &failed, 0, stream));
    EQUAL(failed, 1u);
    RETURNS(hipErrorInvalidHandle, hipMemcpy3DBatchAsync(1, boxes, &failed, 0, hipStream_t(here)));
    EQUAL(download(there, 8), box);
    // Rows and layers of no given size are packed.
    OK(hipMemcpy3DBatchAsync(1, boxes, nullptr, 0, stream));
    OK(hipStreamSynchronize(stream));
    EQUAL(download(there, 8), download(here, 8));

    hipMemcpyAttributes attributes[2] = {{hipMemcpySrcAccessOrderStream}, {hipMemcpySrcAccessOrderDuringApiCall}};
    size_t firsts[] = {0, 3};
    sources[1] = pinned + 1;
    INVALID(batch(3, attributes, firsts));
    firsts[1] = 1;
    Gate(stream).blocks([&] { OK(batch(2, attributes, firsts)); });
    pinned[1] = 0;
    EQUAL(value_of(there + 2), 15u);
}

CASE_ON_DEVICES(a_launch_has_a_grid_on_each_device) {
    const int count = devices();
    std::vector<hipLaunchParams> list;
    u32 *words[2], digits[] = {7, 8}, one = 1;
    void *arguments[2][3] = {{&words[0], &digits[0], &one}, {&words[1], &digits[1], &one}};
    for (int device = 0; device < count; device++) {
        words[device] = upload_to(device, {0});
        list.push_back({(void *)append_digit, 1, 1, arguments[device], 0, stream_on(device)});
    }
    using Launch = hipError_t (*)(hipLaunchParams *, int, unsigned);
    const Launch both[] = {hipExtLaunchMultiKernelMultiDevice, hipLaunchCooperativeKernelMultiDevice};
    for (Launch launch : both) {
        INVALID(launch(nullptr, count, 0));
        if (!departs("Unchecked input", is_before(5, 5))) {
            INVALID(launch(list.data(), 0, 0));
            INVALID(launch(list.data(), count, 99));
        }
        OK(launch(list.data(), count, 0));
        for (auto &part : list) OK(hipStreamQuery(part.stream));
    }
    auto last_is = [&](auto change) {
        std::vector<hipLaunchParams> changed = list;
        change(changed.back());
        return hipLaunchCooperativeKernelMultiDevice(changed.data(), count, 0);
    };
    RETURNS(hipErrorInvalidHandle, last_is([](auto &part) { part.stream = nullptr; }));
    RETURNS(hipErrorInvalidConfiguration, last_is([](auto &part) { part.blockDim = 0; }));
    if (count > 1) RETURNS(hipErrorInvalidDevice, last_is([&](auto &part) { part.stream = list[0].stream; }));
    if (!departs("Several devices")) {
        INVALID(hipLaunchCooperativeKernelMultiDevice(list.data(), INT_MAX, 0));
        INVALID(last_is([&](auto &part) { part.stream = hipStream_t(words[0]); }));
        RETURNS(hipErrorCooperativeLaunchTooLarge, last_is([](auto &part) { part.gridDim = 1 << 20; }));
    }
    for (int device = 0; device < count; device++) EQUAL(value_of(words[device]), 11 * digits[device]);

    Gate gate(list[0].stream);
    const unsigned neither_wait = hipCooperativeLaunchMultiDeviceNoPreSync | hipCooperativeLaunchMultiDeviceNoPostSync;
    if (!on_amds_runtime()) OK(hipExtLaunchMultiKernelMultiDevice(list.data(), count, neither_wait));
    gate.blocks([&] {
        OK(hipExtLaunchMultiKernelMultiDevice(list.data(), count, hipCooperativeLaunchMultiDeviceNoPostSync));
    });
}

// The grids are listed from the last device to the first, with blocks of 32 threads and then, before HIP 7, of 64.
struct SumAcrossDevices {
    SumAcrossDevices() {
        for (u32 grid = 0; grid < count; grid++)
            on(count - 1 - grid, [&] {
                outs[grid] = upload(Words(4));
                hipFunction_t function = function_of("sum_across_devices", load_module("multi_grid.co"));
                list[grid] = {function, 1, 1, 1, grid ? second_block : 32, 1, 1, 0, new_stream(), arguments[grid]};
            });
    }

    hipError_t launch(unsigned flags = 0) { return hipModuleLaunchCooperativeKernelMultiDevice(list, count, flags); }

    void check() {
        for (u32 grid = 0; grid < count; grid++) {
            OK(hipStreamSynchronize(list[grid].hStream));
            EQUAL(download(outs[grid], 4), Words{count, 32 * grid, count == 1 ? 32 : 32 + second_block, 2 * count - 1});
        }
    }

    const u32 count = devices(), second_block = is_before(7, 0) ? 64 : 32;
    u32 *parts = pinned_words(2), *outs[2];
    void *arguments[2][2] = {{&parts, &outs[0]}, {&parts, &outs[1]}};
    hipFunctionLaunchParams list[2];
};

CASE_ON_DEVICES(the_grids_of_a_cooperative_launch_meet) {
    NEEDS(hipModuleLaunchCooperativeKernelMultiDevice);
    EQUAL(attribute(hipDeviceAttributeCooperativeMultiDeviceLaunch), 1);
    SumAcrossDevices sum;
    for (unsigned flags : {0, hipCooperativeLaunchMultiDeviceNoPostSync, 0}) {
        sum.parts[0] = sum.parts[1] = 0;
        OK(sum.launch(flags));
        sum.check();
    }
    INVALID(hipModuleLaunchCooperativeKernelMultiDevice(nullptr, 1, 0));
    sum.list[0].sharedMemBytes = 4;
    if (sum.count > 1 && !is_before(7, 0)) INVALID(sum.launch());
    sum.list[0].sharedMemBytes = 0, sum.list[0].function = nullptr;
    RETURNS(is_before(5, 3) ? hipErrorInvalidImage : hipErrorInvalidHandle, sum.launch());
}

CASE_ON_DEVICES(a_fault_in_one_grid_stops_those_that_wait_for_it) {
    if (backend() != "cpu") skip("only the CPU can stop a kernel");
    SumAcrossDevices sum;
    u32 *own = std::exchange(sum.outs[1], sum.outs[0]);
    OK(sum.launch(hipCooperativeLaunchMultiDeviceNoPostSync));
    RETURNS(hipErrorLaunchFailure, hipStreamSynchronize(sum.list[0].hStream));
    RETURNS(hipErrorIllegalAddress, hipStreamSynchronize(sum.list[1].hStream));
    sum.outs[1] = own;
    OK(sum.launch());
    sum.check();
}
