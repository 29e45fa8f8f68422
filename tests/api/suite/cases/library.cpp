// Libraries, their kernels, listing a module's functions, and linking.
#include <cstring>
#include <set>

#include "fixtures.h"

// These are newer than the headers that the suite is built with.
extern "C" {
hipError_t hipLibraryEnumerateKernels(hipKernel_t *, unsigned, hipLibrary_t);
hipError_t hipLibraryGetModule(hipModule_t *, hipLibrary_t);
hipError_t hipLibraryGetGlobal(void **, size_t *, hipLibrary_t, const char *);
hipError_t hipLibraryGetManaged(void **, size_t *, hipLibrary_t, const char *);
hipError_t hipKernelGetFunction(hipFunction_t *, hipKernel_t);
hipError_t hipKernelGetLibrary(hipLibrary_t *, hipKernel_t);
hipError_t hipKernelGetName(const char **, hipKernel_t);
hipError_t hipKernelGetParamInfo(hipKernel_t, size_t, size_t *, size_t *);
hipError_t hipKernelGetAttribute(int *, hipFunction_attribute, hipKernel_t, hipDevice_t);
hipError_t hipKernelSetAttribute(hipFunction_attribute, int, hipKernel_t, hipDevice_t);
hipError_t hipKernelSetAttributeForDevice(hipKernel_t, hipFuncAttribute, int, int);
hipError_t hipKernelSetCacheConfig(hipKernel_t, hipFuncCache_t, hipDevice_t);
hipError_t hipModuleEnumerateFunctions(hipFunction_t *, unsigned, hipModule_t);
hipError_t hipOccupancyAvailableDynamicSMemPerBlock(size_t *, const void *, int, int);
}

static const std::set<std::string> KERNELS = {
    "nothing",    "fill",       "append_digit",    "add",           "count_threads",
    "trap",       "sum_blocks", "echo_arguments",  "reverse_block", "at_most_64_threads",
    "raise_flag", "coordinates", "sum_across_grid", "wait_for_flag"};

static hipError_t load_data(hipLibrary_t *library, const void *image, unsigned jit_options = 0) {
    return hipLibraryLoadData(library, image, nullptr, nullptr, jit_options, nullptr, nullptr, 0);
}

static hipError_t load_file(hipLibrary_t *library, const char *path) {
    return hipLibraryLoadFromFile(library, path, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

static hipLibrary_t load_library(const char *file = "kernels.bundle") {
    NEEDS(hipLibraryLoadFromFile);
    hipLibrary_t library;
    OK(load_file(&library, beside_suite(file).c_str()));
    return library;
}

static hipKernel_t kernel_of(const char *name, hipLibrary_t library = load_library()) {
    hipKernel_t kernel;
    OK(hipLibraryGetKernel(&kernel, library, name));
    return kernel;
}

static hipFunction_t as_function(hipKernel_t kernel) { return reinterpret_cast<hipFunction_t>(kernel); }

CASE_WITH(a_kernel_is_launched_as_a_function_or_as_a_key, "IMAGE=kernels.bundle", "IMAGE=kernels.co") {
    hipLibrary_t library = load_library(getenv("IMAGE"));
    hipKernel_t kernel = kernel_of("count_threads", library);
    EQUAL(kernel_of("count_threads", library), kernel);
    u32 *counter = device_word();
    void *arguments[] = {&counter};
    OK(launch(as_function(kernel), 3, 5, arguments));
    OK(hipLaunchKernel(kernel, 10, 10, arguments, 0, nullptr));
    EQUAL(value_of(counter), 115u);
    OK(hipLibraryUnload(library));
}

CASE(an_image_need_not_outlive_the_load) {
    NEEDS(hipLibraryLoadData);
    std::string image = read_file(beside_suite("kernels.bundle"));
    hipLibrary_t library;
    OK(load_data(&library, image.data()));
    if (!departs("Dead handles")) image.assign(image.size(), 0);
    u32 *counter = device_word();
    void *arguments[] = {&counter};
    OK(launch(as_function(kernel_of("count_threads", library)), 2, 2, arguments));
    EQUAL(value_of(counter), 4u);
}

CASE_WITH(its_kernels_are_listed, "IMAGE=kernels.bundle", "IMAGE=kernels.co") {
    hipLibrary_t library = load_library(getenv("IMAGE")), owner;
    NEEDS(hipLibraryEnumerateKernels);
    unsigned count;
    OK(hipLibraryGetKernelCount(&count, library));
    std::vector<hipKernel_t> kernels(count + 1);
    OK(hipLibraryEnumerateKernels(kernels.data(), 1, library));
    CHECK(kernels[0] && !kernels[1]);
    OK(hipLibraryEnumerateKernels(kernels.data(), count + 1, library));
    CHECK(!kernels[count]);
    std::set<std::string> names;
    for (unsigned i = 0; i < count; i++) {
        const char *name;
        OK(hipKernelGetName(&name, kernels[i]));
        OK(hipKernelGetLibrary(&owner, kernels[i]));
        CHECK(owner == library && names.insert(name).second);
    }
    CHECK(std::includes(names.begin(), names.end(), KERNELS.begin(), KERNELS.end()));
}

CASE(a_modules_functions_are_listed) {
    NEEDS(hipModuleEnumerateFunctions);
    hipModule_t module = load_module("variables.bundle");
    unsigned count;
    OK(hipModuleGetFunctionCount(&count, module));
    EQUAL(count, 1u);
    RETURNS(hipErrorInvalidHandle, hipModuleGetFunctionCount(&count, nullptr));
    if (!has("hipModuleEnumerateFunctions")) return;
    hipFunction_t functions[2] = {};
    OK(hipModuleEnumerateFunctions(functions, 0, module));
    CHECK(!functions[0]);
    OK(hipModuleEnumerateFunctions(functions, 2, module));
    CHECK(functions[0] == function_of("scale_table", module) && !functions[1]);
    INVALID(hipModuleEnumerateFunctions(nullptr, 1, module));
    INVALID(hipModuleEnumerateFunctions(functions, 1, nullptr));
    INVALID(hipModuleGetFunctionCount(nullptr, module));
    // Its constructor and its destructor are kernels too.
    OK(hipModuleGetFunctionCount(&count, load_module("lifetime.co")));
    EQUAL(count, 2u);
    OK(hipModuleUnload(module));
    REFUSED(hipModuleGetFunctionCount(&count, module));
    REFUSED(hipModuleEnumerateFunctions(functions, 1, module));
}

CASE(its_module_has_the_same_functions_and_variables_and_goes_with_it) {
    NEEDS(hipLibraryGetModule);
    hipLibrary_t library = load_library("variables.bundle");
    hipModule_t module;
    hipFunction_t function;
    void *table, *same;
    size_t size;
    OK(hipLibraryGetModule(&module, library));
    OK(hipKernelGetFunction(&function, kernel_of("scale_table", library)));
    EQUAL(function, function_of("scale_table", module));
    RETURNS(hipErrorIllegalState, hipModuleUnload(module));
    OK(launch(function, 1, 4));
    OK(hipLibraryGetGlobal(&table, &size, library, "table"));
    EQUAL(download(static_cast<u32 *>(table), size / 4), Words{3, 6, 9, 12});
    OK(hipModuleGetGlobal(&same, &size, module, "table"));
    EQUAL(same, table);
    RETURNS(hipErrorNotFound, hipLibraryGetGlobal(&table, &size, library, "absent"));
    RETURNS(hipErrorNotFound, hipLibraryGetManaged(&table, &size, library, "table"));
    INVALID(hipLibraryGetGlobal(nullptr, nullptr, library, "table"));
    INVALID(hipLibraryGetGlobal(&table, &size, library, ""));
    OK(hipLibraryUnload(library));
    REFUSED(hipModuleGetFunction(&function, module, "scale_table"));
}

CASE(its_managed_variables_are_constructed_and_destroyed) {
    NEEDS(hipLibraryGetManaged);
    hipLibrary_t library = load_library("lifetime.co");
    void *digits, *slot;
    size_t size;
    u32 *report = pinned_words();
    OK(hipLibraryGetManaged(&digits, &size, library, "digits"));
    EQUAL(Words(static_cast<u32 *>(digits), static_cast<u32 *>(digits) + size / 4), Words{11, 2, 3});
    OK(hipLibraryGetGlobal(&slot, nullptr, library, "report"));
    OK(hipMemcpy(slot, &report, 8, hipMemcpyHostToDevice));
    OK(launch(as_function(kernel_of("add_digits", library)), 1, 1));
    OK(hipLibraryUnload(library));
    EQUAL(*report, 16u);
}

CASE(a_kernel_describes_its_parameters) {
    NEEDS(hipKernelGetParamInfo);
    hipKernel_t kernel = kernel_of("echo_arguments");
    std::vector<size_t> layout;
    size_t offset, size;
    for (size_t index = 0; index < 6; index++) {
        OK(hipKernelGetParamInfo(kernel, index, &offset, &size));
        layout.insert(layout.end(), {offset, size});
    }
    EQUAL(layout, std::vector<size_t>{0, 1, 8, 8, 16, 2, 20, 12, 32, 8, 40, 4});
    OK(hipKernelGetParamInfo(kernel, 0, &offset, nullptr));
    INVALID(hipKernelGetParamInfo(kernel, 6, &offset, &size));
    INVALID(hipKernelGetParamInfo(kernel, SIZE_MAX, &offset, &size));
    INVALID(hipKernelGetParamInfo(kernel, 0, nullptr, &size));
}

CASE(a_kernel_has_attributes) {
    NEEDS(hipKernelSetCacheConfig);
    hipKernel_t kernel = kernel_of("sum_blocks");
    const auto dynamic = HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    auto get = [&](hipFunction_attribute which) {
        int value;
        OK(hipKernelGetAttribute(&value, which, kernel, 0));
        return value;
    };
    EQUAL(get(HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), int(TILE * 4));
    OK(hipKernelSetAttribute(dynamic, 1024, kernel, 0));
    EQUAL(get(dynamic), 1024);
    OK(hipKernelSetAttributeForDevice(kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 2048, 0));
    for (int bytes : {-1, 1 << 30}) INVALID(hipKernelSetAttribute(dynamic, bytes, kernel, 0));
    EQUAL(get(dynamic), 2048);
    INVALID(hipKernelSetAttribute(HIP_FUNC_ATTRIBUTE_NUM_REGS, 1, kernel, 0));
    OK(hipKernelSetCacheConfig(kernel, hipFuncCachePreferL1, 0));
    if (!is_before(6, 4)) INVALID(hipKernelSetCacheConfig(kernel, hipFuncCache_t(9), 0));
    int value;
    RETURNS(hipErrorInvalidDevice, hipKernelGetAttribute(&value, dynamic, kernel, -1));
    RETURNS(hipErrorInvalidDevice, hipKernelSetAttribute(dynamic, 0, kernel, 1000));
    RETURNS(hipErrorInvalidHandle, hipKernelGetAttribute(&value, dynamic, nullptr, 0));
}

CASE(bad_arguments_are_refused_and_a_bad_image_when_it_is_used) {
    hipLibrary_t library = load_library(), bad;
    hipKernel_t kernel;
    unsigned count;
    INVALID(load_data(&bad, nullptr));
    INVALID(load_data(nullptr, "image"));
    INVALID(load_data(&bad, "image", 1));
    INVALID(load_file(&bad, beside_suite("absent.co").c_str()));
    RETURNS(hipErrorInvalidHandle, hipLibraryUnload(nullptr));
    RETURNS(hipErrorNotFound, hipLibraryGetKernel(&kernel, library, "absent"));
    INVALID(hipLibraryGetKernel(&kernel, library, nullptr));
    INVALID(hipLibraryGetKernel(&kernel, nullptr, "fill"));
    INVALID(hipLibraryGetKernelCount(nullptr, library));
    INVALID(hipLibraryGetKernelCount(&count, nullptr));
    OK(load_data(&bad, "not an image, though long enough for any header's first bytes"));
    RETURNS(hipErrorInvalidImage, hipLibraryGetKernel(&kernel, bad, "fill"));
    OK(hipLibraryUnload(bad));
    if (!departs("Unchecked input")) INVALID(load_file(&bad, nullptr));
}

CASE(its_handles_die_with_it_and_its_launches_do_not) {
    skip_if_departs("Dead handles");
    hipLibrary_t library = load_library();
    hipKernel_t kernel = kernel_of("count_threads", library);
    hipFunction_t function;
    const char *name;
    u32 *counter = device_word();
    void *arguments[] = {&counter};
    OK(hipKernelGetFunction(&function, kernel));
    for (int i = 0; i < 20; i++) OK(launch(as_function(kernel), 10, 64, arguments));
    OK(hipLibraryUnload(library));
    EQUAL(value_of(counter), 12'800u);
    RETURNS(hipErrorInvalidHandle, hipLibraryUnload(library));
    RETURNS(hipErrorInvalidHandle, hipLibraryGetKernel(&kernel, library, "fill"));
    RETURNS(hipErrorInvalidHandle, hipKernelGetName(&name, kernel));
    RETURNS(hipErrorInvalidHandle, launch(as_function(kernel), 1, 1, arguments));
    RETURNS(hipErrorInvalidHandle, launch(function, 1, 1, arguments));
    RETURNS(hipErrorInvalidHandle, hipLibraryUnload(reinterpret_cast<hipLibrary_t>(load_module())));
}

CASE(the_available_shared_memory_keeps_that_many_blocks_resident) {
    NEEDS(hipOccupancyAvailableDynamicSMemPerBlock);
    const void *kernel = (void *)sum_blocks;
    auto resident = [&](size_t bytes) {
        int blocks;
        OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, TILE, bytes));
        return blocks;
    };
    size_t bytes;
    for (int blocks : {1, 2, 4}) {
        OK(hipOccupancyAvailableDynamicSMemPerBlock(&bytes, kernel, blocks, TILE));
        CHECK(resident(bytes) >= blocks);
        if (!departs("The device")) CHECK(resident(bytes + 1) < blocks);
    }
    INVALID(hipOccupancyAvailableDynamicSMemPerBlock(nullptr, kernel, 1, 64));
    INVALID(hipOccupancyAvailableDynamicSMemPerBlock(&bytes, kernel, 0, 64));
    INVALID(hipOccupancyAvailableDynamicSMemPerBlock(&bytes, kernel, 1, -1));
    RETURNS(hipErrorInvalidDeviceFunction, hipOccupancyAvailableDynamicSMemPerBlock(&bytes, nullptr, 1, 64));
}

CASE(the_linker_refuses_bad_arguments) {
    NEEDS(hipLinkCreate);
    hipLinkState_t linker;
    hipJitOption of_cuda = hipJitOptionMaxRegisters;
    char data[] = "data";
    void *value = nullptr;
    size_t size;
    auto add = [](hipJitInputType kind, void *data, size_t size) {
        return hipLinkAddData(nullptr, kind, data, size, "input", 0, nullptr, nullptr);
    };
    INVALID(hipLinkCreate(0, nullptr, nullptr, nullptr));
    INVALID(hipLinkCreate(1, nullptr, nullptr, &linker));
    INVALID(hipLinkCreate(1, &of_cuda, &value, &linker));
    RETURNS(hipErrorInvalidImage, add(hipJitInputSpirv, data, 0));
    INVALID(add(hipJitInputPtx, data, 4));
    RETURNS(hipErrorInvalidHandle, add(hipJitInputSpirv, data, 4));
    RETURNS(hipErrorInvalidHandle, hipLinkAddFile(nullptr, hipJitInputSpirv, "file", 0, nullptr, nullptr));
    INVALID(hipLinkComplete(nullptr, &value, &size));
    INVALID(hipLinkDestroy(nullptr));
}

CASE_WITH(each_device_has_its_own_variables_but_for_managed_ones, "LAZYHIP_DEVICES=2") {
    NOT_ABOUT_HIP();
    int devices;
    OK(hipGetDeviceCount(&devices));
    if (devices < 2) skip("it needs two devices");
    hipLibrary_t plain = load_library("variables.bundle"), managed = load_library("lifetime.co");
    hipKernel_t scale = kernel_of("scale_table", plain), add_digits = kernel_of("add_digits", managed);
    OK(hipSetDevice(1));
    hipStream_t of_second = new_stream();
    OK(hipSetDevice(0));
    OK(launch(as_function(scale), 1, 4, nullptr, nullptr, 0, of_second));
    OK(hipStreamSynchronize(of_second));
    void *table, *digits;
    OK(hipLibraryGetManaged(&digits, nullptr, managed, "digits"));
    static_cast<u32 *>(digits)[2] = 1000;
    for (int device : {0, 1}) {
        OK(hipSetDevice(device));
        OK(hipLibraryGetGlobal(&table, nullptr, plain, "table"));
        EQUAL(value_of(static_cast<u32 *>(table)), device == 1 ? 3u : 1u);
        OK(launch(as_function(add_digits), 1, 1));
        OK(hipDeviceSynchronize());
    }
    EQUAL(*static_cast<u32 *>(digits) / 1000, 2u);
    OK(hipLibraryUnload(managed));
}
