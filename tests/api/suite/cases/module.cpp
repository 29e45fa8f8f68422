#include <sys/mman.h>

#include <cstring>
#include <fstream>

#include "fixtures.h"

static void check_runs(hipModule_t module) {
    u32 *counter = device_word();
    void *arguments[] = {&counter};
    OK(launch(function_of("count_threads", module), 3, 5, arguments));
    EQUAL(value_of(counter), 15u);
    OK(hipModuleUnload(module));
}

// Loads from memory that ends at an unmapped page, and is gone before the module is used.
static hipError_t load_guarded(hipModule_t *module, const std::string &image) {
    size_t room = (image.size() + 4095) / 4096 * 4096;
    auto *pages = static_cast<char *>(
        mmap(nullptr, room + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages + room, 4096, PROT_NONE);
    hipError_t status =
        hipModuleLoadData(module, memcpy(pages + room - image.size(), image.data(), image.size()));
    mprotect(pages, room, PROT_NONE);
    return status;
}

static std::string file_with(const std::string &contents) {
    std::string path = scratch_file();
    std::ofstream(path, std::ios::binary) << contents;
    return path;
}

static void check_loads_from_file_and_memory(const std::string &image) {
    hipModule_t module;
    OK(hipModuleLoad(&module, file_with(image).c_str()));
    check_runs(module);
    OK(load_guarded(&module, image));
    check_runs(module);
}

CASE(plain_and_concatenated_bundles_load) {
    std::string plain = read_file(beside_suite("kernels.bundle"));
    check_loads_from_file_and_memory(plain);
    check_loads_from_file_and_memory(plain + plain);
}

template <class T>
static std::string bytes_of(T value) {
    return {reinterpret_cast<char *>(&value), sizeof value};
}

CASE(compressed_bundles_of_each_version_load) {
    std::string v2 = read_file(beside_suite("kernels-zstd.bundle")), method = v2.substr(6, 2),
                plain_size = v2.substr(12, 4), hash_and_data = v2.substr(16);
    EQUAL(v2[4], 2);
    skip_if_departs("Newer formats", abi_major() < 7);
    check_loads_from_file_and_memory(v2);
    if (departs("Unchecked input")) return;
    check_loads_from_file_and_memory("CCOB" + bytes_of<short>(1) + method + plain_size + hash_and_data);
    check_loads_from_file_and_memory("CCOB" + bytes_of<short>(3) + method + bytes_of<u64>(v2.size() + 8) +
                                     plain_size + bytes_of<u32>(0) + hash_and_data);
}

CASE_WITH(bare_code_objects_load, "IMAGE=kernels.co", "IMAGE=kernels-v5.co", "IMAGE=kernels-generic-v6.co") {
    std::string image = getenv("IMAGE");
    skip_if_departs("Newer formats",
                    image == "kernels-v5.co" ? is_before(5, 3) : image != "kernels.co" && is_before(6, 4));
    hipModule_t module;
    OK(hipModuleLoadDataEx(&module, read_file(beside_suite(image)).data(), 0, nullptr, nullptr));
    check_runs(module);
}

static hipError_t no_code_for_gpu() {
    return abi_major() < 7 ? hipErrorNoBinaryForGpu : hipErrorInvalidImage;
}

CASE_WITH(nvidia_images_load_only_on_nvidia, "IMAGE=kernels.ptx", "IMAGE=kernels.cubin") {
    hipModule_t module;
    std::string image = read_file(beside_suite(getenv("IMAGE")));
    if (backend() != "nvidia") return REFUSED(hipModuleLoadData(&module, image.c_str()));
    lazyhip_device device;
    EQUAL(OWN(lazyhip_get_device)(0, &device, sizeof device), LAZYHIP_OK);
    bool suits = getenv("IMAGE") == std::string("kernels.ptx") || device.target == std::string("sm_90");
    RETURNS(suits ? hipSuccess : no_code_for_gpu(), hipModuleLoadData(&module, image.c_str()));
    if (suits) check_runs(module);
}

CASE_FOR_EACH_ABI(code_for_another_gpu_is_refused_with_advice) {
    skip_if_departs("Unchecked input", abi_major() < 7);
    std::string said = stderr_of([] {
        hipModule_t module;
        RETURNS(no_code_for_gpu(), hipModuleLoad(&module, beside_suite("kernels-gfx803.bundle").c_str()));
    });
    if (on_amds_runtime()) return;
    CHECK(said.find("gfx803") != std::string::npos &&
          said.find("--offload-arch=gfx1030") != std::string::npos);
}

CASE(bad_images_are_refused) {
    hipModule_t module;
    RETURNS(hipErrorFileNotFound, hipModuleLoad(&module, beside_suite("absent.co").c_str()));
    INVALID(hipModuleLoad(&module, nullptr));
    INVALID(hipModuleLoadData(&module, nullptr));
    INVALID(hipModuleLoad(nullptr, beside_suite("kernels.bundle").c_str()));
    if (departs("Unchecked input")) return;
    RETURNS(hipErrorInvalidImage, hipModuleLoad(&module, "/proc/self/exe"));
    RETURNS(hipErrorInvalidImage, load_guarded(&module, std::string("not an image", 13)));
    for (const char *name : {"kernels.bundle", "kernels-zstd.bundle", "kernels.co"}) {
        std::string whole = read_file(beside_suite(name));
        RETURNS(hipErrorInvalidImage,
                hipModuleLoad(&module, file_with(whole.substr(0, whole.size() / 2)).c_str()));
    }
}

CASE(functions_are_found_by_name) {
    hipModule_t module = load_module();
    hipFunction_t function;
    EQUAL(function_of("fill", module), function_of("fill", module));
    CHECK(function_of("fill", module) != function_of("add", module));
    RETURNS(hipErrorNotFound, hipModuleGetFunction(&function, module, "absent"));
    INVALID(hipModuleGetFunction(&function, module, nullptr));
    INVALID(hipModuleGetFunction(nullptr, module, "fill"));
}

CASE(each_load_has_its_own_globals) {
    hipModule_t first = load_module("variables.bundle"), second = load_module("variables.bundle");
    auto table = [](hipModule_t module) {
        void *address;
        size_t size;
        OK(hipModuleGetGlobal(&address, &size, module, "table"));
        return download(static_cast<u32 *>(address), size / 4);
    };
    OK(launch(function_of("scale_table", first), 1, 4));
    EQUAL(table(first), Words{3, 6, 9, 12});
    EQUAL(table(second), Words{1, 2, 3, 4});
    size_t size;
    void *address;
    RETURNS(hipErrorNotFound, hipModuleGetGlobal(&address, &size, first, "absent"));
}

static u32 *global_of(hipModule_t module, const char *name, size_t expected_size) {
    void *address;
    size_t size;
    OK(hipModuleGetGlobal(&address, &size, module, name));
    EQUAL(size, expected_size);
    return static_cast<u32 *>(address);
}

CASE(each_load_has_its_own_managed_variables_until_it_is_unloaded) {
    skip_if_departs("Managed variables");
    hipModule_t first = load_module("lifetime.co"), second = load_module("lifetime.co");
    u32 *digits = global_of(first, "digits", 12);
    EQUAL(Words(digits, digits + 3), Words{11, 2, 3});
    EQUAL(*global_of(first, "unused", 4), 5u);
    digits[2] = 300;
    OK(launch(function_of("add_digits", first), 1, 1));
    OK(hipDeviceSynchronize());
    EQUAL(digits[0], 313u);
    EQUAL(value_of(global_of(second, "digits", 12)), 11u);
    hipPointerAttribute_t about;
    OK(hipPointerGetAttributes(&about, digits));
    CHECK(about.isManaged);
    OK(hipFree(digits));
    EQUAL(digits[0], 313u);
    OK(hipModuleUnload(first));
    INVALID(hipMemset(digits, 0, 4));
}

CASE(destructors_run_at_unloading_after_the_work_in_flight) {
    skip_if_departs("Managed variables");
    hipModule_t module = load_module("lifetime.co");
    hipFunction_t function = function_of("add_digits", module);
    u32 *report = pinned_words();
    OK(hipMemcpy(global_of(module, "report", 8), &report, 8, hipMemcpyHostToDevice));
    OK(launch(function, 1, 1));
    OK(hipDeviceSynchronize());
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    Gate gate(stream);
    OK(launch(function, 1, 1, nullptr, nullptr, 0, stream));
    gate.blocks([&] { OK(hipModuleUnload(module)); });
    EQUAL(*report, 21u);
}

CASE_WITH(a_variable_can_be_copied_by_the_address_that_a_kernel_gives, "LAZYHIP_BACKEND=cpu") {
    hipModule_t module = load_module("lifetime.co");
    u32 *report = pinned_words(), ***address = reinterpret_cast<u32 ***>(pinned_words(2));
    void *arguments[] = {&address};
    OK(launch(function_of("find_report", module), 1, 1, arguments));
    OK(hipDeviceSynchronize());
    OK(hipMemcpy(*address, &report, 8, hipMemcpyHostToDevice));
    OK(hipModuleUnload(module));
    EQUAL(*report, 11u);
}

CASE(unloading_under_copies_and_look_ups_ends_in_statuses) {
    skip_if_departs("Dead handles");
    std::atomic<hipModule_t> current = nullptr;
    std::atomic<int> copied = 0;
    std::atomic<bool> stop = false;
    std::thread user([&] {
        for (u32 words[4]; !stop;) {
            void *table;
            size_t size;
            if (hipModuleGetGlobal(&table, &size, current, "table") != hipSuccess) continue;
            for (int i = 0; i < 4; i++) {
                hipError_t status = hipMemcpy(words, table, sizeof words, hipMemcpyDeviceToHost);
                CHECK(status == hipSuccess || status == hipErrorInvalidValue);
            }
            copied++;
        }
    });
    for (int round = 0; round < 100; round++) {
        current = load_module("variables.bundle");
        for (int before = copied; copied == before;) std::this_thread::yield();
        OK(hipModuleUnload(current));
    }
    stop = true;
    user.join();
}

CASE(attributes_describe_the_kernel) {
    hipFuncAttributes about;
    OK(hipFuncGetAttributes(&about, (void *)sum_blocks));
    EQUAL(about.sharedSizeBytes, TILE * 4);
    CHECK(about.numRegs > 0 && about.maxThreadsPerBlock == 1024);
    OK(hipFuncGetAttributes(&about, (void *)at_most_64_threads));
    EQUAL(about.maxThreadsPerBlock, 64);
    int value;
    OK(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function_of("sum_blocks")));
    EQUAL(value, int(TILE * 4));
    OK(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                           function_of("at_most_64_threads")));
    EQUAL(value, 64);
    OK(hipFuncSetAttribute((void *)reverse_block, hipFuncAttributeMaxDynamicSharedMemorySize, 1024));
    OK(hipFuncSetCacheConfig((void *)reverse_block, hipFuncCachePreferShared));
    RETURNS(hipErrorInvalidSymbol, hipFuncGetAttributes(&about, &about));
}

CASE(a_registered_kernel_has_a_function_handle) {
    NEEDS(hipGetFuncBySymbol);
    hipFunction_t function;
    u32 *counter = device_word();
    void *arguments[] = {&counter};
    OK(hipGetFuncBySymbol(&function, (void *)count_threads));
    OK(launch(function, 2, 2, arguments));
    EQUAL(value_of(counter), 4u);
    EQUAL(std::string(hipKernelNameRef(function)), "count_threads");
}

CASE(queued_launches_survive_the_unloading_of_their_module) {
    hipModule_t module = load_module();
    u32 *counter = device_word();
    void *arguments[] = {&counter};
    hipFunction_t function = function_of("count_threads", module);
    for (int i = 0; i < 100; i++) OK(launch(function, 10, 64, arguments));
    OK(hipModuleUnload(module));
    EQUAL(value_of(counter), 64'000u);
}

CASE(a_plugin_starts_afresh_each_time_it_is_opened) {
    u32 *out = device_word();
    for (int round = 0; round < 3; round++) {
        Plugin plugin("plugin.so");
        for (u32 expected : {101, 102}) {
            OK(plugin.call<hipError_t>("call_plugin", out));
            EQUAL(value_of(out), expected);
        }
        append(out, 3, nullptr);
        EQUAL(value_of(out), 1023u);
    }
}

CASE(a_null_kernel_has_a_null_name) {
    CHECK(!hipKernelNameRefByPtr(nullptr, nullptr));
    if (!departs("Dead handles", is_before(5, 3))) CHECK(!hipKernelNameRef(nullptr));
}
