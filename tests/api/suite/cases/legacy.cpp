// What HIP keeps for older programs and tools: launches in three steps, contexts' settings, and the profiler.
#include "fixtures.h"

template <class T>
static void set_up(T argument, size_t offset) {
    OK(hipSetupArgument(&argument, sizeof argument, offset));
}

CASE_FOR_EACH_ABI(arguments_are_set_up_in_any_order_and_launches_nest) {
    u32 *outer = upload(Words(6)), *inner = device_word();
    hipStream_t stream = new_stream();
    OK(hipConfigureCall(2, 2, 0, stream));
    set_up(5u, 12);
    set_up(outer, 0);
    OK(hipConfigureCall(3, 5));
    set_up(inner, 0);
    OK(hipLaunchByPtr((void *)count_threads));
    set_up(7u, 8);
    OK(hipLaunchByPtr((void *)fill));
    EQUAL(download(outer, 6), Words{7, 7, 7, 7, 7, 0});
    EQUAL(value_of(inner), 15u);
}

CASE(a_kernels_stub_takes_the_configuration) {
    u32 *counter = device_word();
    OK(hipConfigureCall(4, 8));
    reinterpret_cast<void (*)(u32 *)>(*reinterpret_cast<void **>((void *)count_threads))(counter);
    EQUAL(value_of(counter), 32u);
}

CASE(a_launch_needs_a_configuration_a_kernel_and_its_arguments) {
    u32 word = 0;
    RETURNS(hipErrorMissingConfiguration, hipSetupArgument(&word, 4, 0));
    RETURNS(hipErrorMissingConfiguration, hipLaunchByPtr((void *)nothing));
    OK(hipConfigureCall(1, 1));
    INVALID(hipSetupArgument(nullptr, 4, 0));
    INVALID(hipSetupArgument(&word, SIZE_MAX, 0));
    INVALID(hipSetupArgument(&word, 4, SIZE_MAX - 1));
    RETURNS(hipErrorInvalidDeviceFunction, hipLaunchByPtr(&word));
    RETURNS(hipErrorInvalidDeviceFunction, hipGetLastError());
    OK(hipConfigureCall(1, 1));
    OK(hipLaunchByPtr((void *)nothing));
    if (departs("Unchecked input")) return;
    OK(hipConfigureCall(1, 1));
    set_up(device_word(), 0);
    INVALID(hipLaunchByPtr((void *)fill));
}

CASE(a_context_has_its_devices_settings_and_waits_for_its_work) {
    if (departs("Unfinished calls")) return RETURNS(hipErrorNotSupported, hipCtxSynchronize());
    hipCtx_t context;
    hipFuncCache_t cache;
    hipSharedMemConfig banks;
    unsigned number;
    OK(hipCtxGetCurrent(&context));
    OK(hipSetDeviceFlags(hipDeviceScheduleYield));
    OK(hipCtxGetFlags(&number));
    EQUAL(number, unsigned(hipDeviceScheduleYield));
    OK(hipCtxGetApiVersion(context, &number));
    EQUAL(number, 4u);
    RETURNS(hipErrorInvalidContext, hipCtxGetApiVersion(reinterpret_cast<hipCtx_t>(&number), &number));
    OK(hipCtxSetCacheConfig(hipFuncCachePreferL1));
    OK(hipCtxSetSharedMemConfig(hipSharedMemBankSizeEightByte));
    OK(hipCtxGetCacheConfig(&cache));
    OK(hipCtxGetSharedMemConfig(&banks));
    CHECK(cache == hipFuncCachePreferNone && banks == hipSharedMemBankSizeFourByte);
    if (!is_before(6, 4)) INVALID(hipCtxSetCacheConfig(hipFuncCache_t(9)));
    INVALID(hipCtxSetSharedMemConfig(hipSharedMemConfig(9)));
    INVALID(hipCtxGetFlags(nullptr));
    Gate gate(new_stream(hipStreamNonBlocking));
    gate.blocks([] { OK(hipCtxSynchronize()); });
}

CASE(the_profiler_starts_and_stops_without_a_trace) {
    hipError_t status = departs("Unfinished calls") ? hipErrorNotSupported : hipSuccess;
    RETURNS(status, hipProfilerStart());
    RETURNS(status, hipProfilerStop());
}

CASE(functions_have_the_numbers_that_amds_profilers_use) {
    OK(hipInit(0));
    EQUAL(std::string(hipApiName(1)), "__hipPopCallConfiguration");
    EQUAL(std::string(hipApiName(108)), "hipMalloc");
    for (unsigned unused : {0u, 50u, 1000u, ~0u}) EQUAL(std::string(hipApiName(unused)), "unknown");
}
