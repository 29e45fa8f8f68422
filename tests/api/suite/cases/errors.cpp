#include "fixtures.h"

CASE(codes_have_names_and_texts) {
    EQUAL(std::string(hipGetErrorName(hipSuccess)), "hipSuccess");
    EQUAL(std::string(hipGetErrorName(hipErrorNoBinaryForGpu)), "hipErrorNoBinaryForGpu");
    EQUAL(std::string(hipGetErrorString(hipErrorOutOfMemory)),
          is_before(5, 3) ? "hipErrorOutOfMemory" : "out of memory");
    EQUAL(std::string(hipGetErrorName(hipError_t(77))), "hipErrorUnknown");
    if (is_before(5, 3)) return;
    const char *text;
    OK(hipDrvGetErrorName(hipErrorNotReady, &text));
    EQUAL(std::string(text), "hipErrorNotReady");
    OK(hipDrvGetErrorString(hipErrorInvalidValue, &text));
    EQUAL(std::string(text), "invalid argument");
    INVALID(hipDrvGetErrorName(hipError_t(77), &text));
}

CASE_FOR_EACH_ABI(peek_keeps_the_last_error_and_get_clears_it) {
    INVALID(hipMalloc(nullptr, 4));
    INVALID(hipPeekAtLastError());
    INVALID(hipPeekAtLastError());
    INVALID(hipGetLastError());
    OK(hipGetLastError());
}

CASE_FOR_EACH_ABI(a_success_hides_the_last_error_before_7) {
    INVALID(hipMalloc(nullptr, 4));
    OK(hipDeviceSynchronize());
    RETURNS(by_abi(hipSuccess, hipSuccess, hipErrorInvalidValue), hipGetLastError());
}

CASE(the_extension_reports_only_the_last_call) {
    NEEDS(hipExtGetLastError);
    INVALID(hipMalloc(nullptr, 4));
    INVALID(hipExtGetLastError());
    INVALID(hipMalloc(nullptr, 4));
    OK(hipDeviceSynchronize());
    OK(hipExtGetLastError());
}

CASE_FOR_EACH_ABI(not_ready_is_not_kept_from_7) {
    Gate gate(nullptr);
    RETURNS(hipErrorNotReady, hipStreamQuery(nullptr));
    RETURNS(by_abi(hipErrorNotReady, hipErrorNotReady, hipSuccess), hipGetLastError());
    gate.open();
}

CASE(each_thread_has_its_own_last_error) {
    INVALID(hipMalloc(nullptr, 4));
    on_another_thread([] {
        OK(hipGetLastError());
        REFUSED(hipSetDevice(-1));
    });
    INVALID(hipGetLastError());
}

// A refusal reads none of its arguments.
template <const char *const &function>
static void call_three_times() {
    auto call = reinterpret_cast<hipError_t (*)()>(dlsym(RTLD_DEFAULT, function));
    for (int i = 0; i < 3; i++) RETURNS(hipErrorNotSupported, call());
}

static void check_names_once(const std::string &said, const char *function, const char *reason) {
    CHECK(said.find(function) != std::string::npos && said.find(reason) != std::string::npos);
    EQUAL(std::count(said.begin(), said.end(), '\n'), 1l);
    RETURNS(hipErrorNotSupported, hipGetLastError());
}

CASE(a_missing_call_fails_and_is_named_once_with_its_reason) {
    NOT_ABOUT_HIP();
    static const char *function;
    for (auto [name, reason] : {std::pair{"hipCreateTextureObject", "no textures"},
                                {"hipCreateSurfaceObject", "or surfaces"},
                                {"hipMallocArray", "no arrays"},
                                {"hipGraphicsGLRegisterBuffer", "graphics APIs"},
                                {"hipImportExternalMemory", "graphics APIs"},
                                {"hipGreenCtxCreate", "no green contexts"},
                                {"hipOccupancyMaxActiveClusters", "clusters"},
                                {"hipRegisterApiCallback", "--trace"}}) {
        function = name;
        check_names_once(stderr_of(call_three_times<function>), name, reason);
    }
}

CASE(so_is_a_missing_use_of_a_call) {
    NOT_ABOUT_HIP();
    std::string said = stderr_of([] {
        hipMemcpy3DParms copy{};
        copy.srcArray = copy.dstArray = reinterpret_cast<hipArray_t>(&copy);
        for (int i = 0; i < 3; i++) RETURNS(hipErrorNotSupported, hipMemcpy3D(&copy));
    });
    check_names_once(said, "hipMemcpy3D", "arrays");
}

CASE(a_wild_address_is_an_error_and_not_a_crash) {
    skip_if_departs("Faults", abi_major() < 7);
    fill<<<1, 1>>>(reinterpret_cast<u32 *>(0x1000), 1, 1);
    RETURNS(hipErrorIllegalAddress, hipDeviceSynchronize());
}

CASE(a_trap_is_an_error_and_not_a_crash) {
    skip_if_departs("Faults", abi_major() < 7);
    trap<<<1, 1>>>();
    REFUSED(hipDeviceSynchronize());
}
