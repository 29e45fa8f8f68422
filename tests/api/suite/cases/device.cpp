#include <cstring>

#include "fixtures.h"

static hipDeviceProp_t properties() {
    NEEDS(hipGetDevicePropertiesR0600);
    hipDeviceProp_t all;
    OK(hipGetDeviceProperties(&all, 0));
    return all;
}

static int device_count() {
    int count = 0;
    OK(hipGetDeviceCount(&count));
    return count;
}

CASE(selection_is_checked_and_starts_at_zero_on_every_thread) {
    int last = device_count() - 1, current = -1;
    OK(hipInit(0));
    OK(hipSetDevice(last));
    RETURNS(hipErrorInvalidDevice, hipSetDevice(last + 1));
    RETURNS(hipErrorInvalidDevice, hipSetDevice(-1));
    on_another_thread([&] { OK(hipGetDevice(&current)); });
    EQUAL(current, 0);
    OK(hipGetDevice(&current));
    EQUAL(current, last);
}

CASE(null_results_are_refused) {
    INVALID(hipGetDeviceCount(nullptr));
    INVALID(hipGetDevice(nullptr));
    if (has("hipGetDevicePropertiesR0600")) INVALID(hipGetDeviceProperties(nullptr, 0));
    INVALID(hipDeviceGetAttribute(nullptr, hipDeviceAttributeWarpSize, 0));
    INVALID(hipDeviceTotalMem(nullptr, 0));
    INVALID(hipDeviceGetName(nullptr, 10, 0));
    INVALID(hipRuntimeGetVersion(nullptr));
    INVALID(hipDriverGetVersion(nullptr));
}

CASE_WITH(devices_can_be_hidden, "HIP_VISIBLE_DEVICES=-1", "HIP_VISIBLE_DEVICES=99") {
    int count = -1;
    void *memory;
    RETURNS(hipErrorNoDevice, hipGetDeviceCount(&count));
    EQUAL(count, 0);
    if (!departs("Unchecked input", is_before(5, 3))) REFUSED(hipMalloc(&memory, 4));
}

CASE_WITH(one_device_can_be_named, "HIP_VISIBLE_DEVICES=0", "HIP_VISIBLE_DEVICES=0,99") {
    EQUAL(device_count(), 1);
    EQUAL(value_of(device_word(7)), 7u);
}

CASE(properties_agree_with_attributes) {
    hipDeviceProp_t all = properties();
    EQUAL(all.warpSize, 32);
    EQUAL(all.maxThreadsPerBlock, 1024);
    CHECK(all.multiProcessorCount > 0 && all.clockRate > 0 && all.sharedMemPerBlock >= 48 << 10);
    CHECK(all.cooperativeLaunch && all.canMapHostMemory && all.concurrentKernels);
    CHECK(all.managedMemory || departs("The device"));
    CHECK(strncmp(all.gcnArchName, "gfx", 3) == 0);
    EQUAL(attribute(hipDeviceAttributeWarpSize), all.warpSize);
    EQUAL(attribute(hipDeviceAttributeMaxThreadsPerBlock), all.maxThreadsPerBlock);
    EQUAL(attribute(hipDeviceAttributeMaxBlockDimZ), all.maxThreadsDim[2]);
    EQUAL(attribute(hipDeviceAttributeMaxGridDimX), all.maxGridSize[0]);
    EQUAL(attribute(hipDeviceAttributeMaxGridDimY), all.maxGridSize[1]);
    EQUAL(attribute(hipDeviceAttributeMultiprocessorCount), all.multiProcessorCount);
    EQUAL(attribute(hipDeviceAttributeMaxThreadsPerMultiProcessor), all.maxThreadsPerMultiProcessor);
    EQUAL(attribute(hipDeviceAttributeMaxSharedMemoryPerBlock), int(all.sharedMemPerBlock));
    EQUAL(attribute(hipDeviceAttributeCooperativeLaunch), all.cooperativeLaunch);
    EQUAL(attribute(hipDeviceAttributeManagedMemory), all.managedMemory);
    EQUAL(attribute(hipDeviceAttributeClockRate), all.clockRate);
    EQUAL(attribute(hipDeviceAttributeComputeCapabilityMajor), all.major);
    EQUAL(attribute(hipDeviceAttributeMemoryPoolsSupported), all.memoryPoolsSupported);

    int value;
    INVALID(hipDeviceGetAttribute(&value, hipDeviceAttribute_t(5000), 0));
    RETURNS(hipErrorInvalidDevice, hipDeviceGetAttribute(&value, hipDeviceAttributeWarpSize, device_count()));
    RETURNS(hipErrorInvalidDevice, hipGetDeviceProperties(&all, device_count()));
}

CASE(driver_style_queries_agree_with_properties) {
    hipDeviceProp_t all = properties();
    hipDevice_t device;
    OK(hipDeviceGet(&device, 0));
    char name[256], bus[32];
    OK(hipDeviceGetName(name, sizeof name, device));
    EQUAL(std::string(name), all.name);
    size_t total;
    OK(hipDeviceTotalMem(&total, device));
    EQUAL(total, all.totalGlobalMem);
    int major, minor, found = -1;
    OK(hipDeviceComputeCapability(&major, &minor, device));
    CHECK(major == all.major && minor == all.minor);
    hipUUID uuid;
    OK(hipDeviceGetUuid(&uuid, device));
    CHECK(memcmp(&uuid, &all.uuid, sizeof uuid) == 0);
    OK(hipDeviceGetPCIBusId(bus, sizeof bus, device));
    OK(hipDeviceGetByPCIBusId(&found, bus));
    EQUAL(found, 0);
    OK(hipChooseDevice(&found, &all));
    EQUAL(found, 0);
    OK(hipDeviceCanAccessPeer(&found, 0, 0));
    EQUAL(found, 0);
}

CASE(a_name_stays_within_a_short_buffer) {
    char name[] = "########";
    (void)hipDeviceGetName(name, 4, 0);
    EQUAL(std::string(name + 4), "####");
}

CASE(limits_and_flags_keep_what_is_set) {
    NEEDS(hipDeviceSetLimit);
    for (auto [limit, value] : {std::pair{hipLimitStackSize, 4096ul}, {hipLimitMallocHeapSize, 16ul << 20}}) {
        size_t kept = 0;
        OK(hipDeviceSetLimit(limit, value));
        OK(hipDeviceGetLimit(&kept, limit));
        EQUAL(kept, value);
    }
    unsigned flags;
    OK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
    OK(hipGetDeviceFlags(&flags));
    EQUAL(flags & hipDeviceScheduleMask, unsigned(hipDeviceScheduleBlockingSync));
    INVALID(hipSetDeviceFlags(0xf000));
}

CASE(memory_info_is_consistent) {
    size_t free, total;
    OK(hipMemGetInfo(&free, &total));
    CHECK(0 < free && free <= total);
    EQUAL(total, properties().totalGlobalMem);
}

CASE(synchronize_waits_for_every_stream) {
    Gate gate(new_stream(hipStreamNonBlocking));
    gate.blocks([] { OK(hipDeviceSynchronize()); });
}

CASE(reset_frees_memory_and_streams_and_leaves_kernels_usable) {
    u32 *old = device_word();
    hipStream_t stream = new_stream();
    append(old, 1, stream);
    OK(hipDeviceReset());
    if (!departs("Dead handles")) INVALID(hipFree(old));
    if (!departs("Dead handles")) REFUSED(hipStreamQuery(stream));
    u32 *word = device_word(4);
    append(word, 2, nullptr);
    EQUAL(value_of(word), 42u);
}

CASE(contexts_form_a_stack) {
    hipCtx_t primary, created, current;
    hipDevice_t device = -1;
    OK(hipDevicePrimaryCtxRetain(&primary, 0));
    OK(hipCtxCreate(&created, 0, 0));
    OK(hipCtxGetCurrent(&current));
    EQUAL(current, created);
    OK(hipCtxGetDevice(&device));
    EQUAL(device, 0);
    OK(hipCtxPushCurrent(primary));
    EQUAL(value_of(device_word(5)), 5u);
    OK(hipCtxPopCurrent(&current));
    EQUAL(current, primary);
    OK(hipCtxDestroy(created));
    OK(hipCtxSetCurrent(primary));
    OK(hipDevicePrimaryCtxRelease(0));
}

CASE_FOR_EACH_ABI(an_unknown_limit_or_cache_preference_gets_its_releases_status) {
    size_t value;
    RETURNS(by_abi(hipErrorUnsupportedLimit, hipErrorInvalidValue, hipErrorUnsupportedLimit),
            hipDeviceGetLimit(&value, hipLimit_t(77)));
    RETURNS(is_before(5, 3) ? hipErrorUnsupportedLimit : hipErrorInvalidValue,
            hipDeviceGetLimit(&value, hipLimit_t(0xffff)));
    RETURNS(hipErrorUnsupportedLimit, hipDeviceGetLimit(&value, hipLimit_t(-1)));
    RETURNS(is_before(6, 4) ? hipSuccess : hipErrorInvalidValue, hipDeviceSetCacheConfig(hipFuncCache_t(-1)));
}
