// A strict libamdhip64 of major HIP_MAJOR: the calls that run the embedded kernels. See device.h.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "device.h"
#include "hip_layouts.h"

enum { INVALID_DEVICE = 101, NOT_FOUND = 500 };

typedef struct { unsigned x, y, z; } dim3;

const unsigned vectors_per_block = 1024;

static __thread int current;

// Code objects and bundles

static uint64_t elf_size(const Elf64_Ehdr *elf) { return elf->e_shoff + (uint64_t)elf->e_shnum * elf->e_shentsize; }

// A feature's two bits say unsupported, any, off or on.
static bool feature_suits(unsigned setting, const char *target, const char *off, const char *on) {
    return setting < 2 || strstr(target, setting == 2 ? off : on);
}

static bool suits(const Elf64_Ehdr *elf, const char *target) {
    REQUIRE(!memcmp(elf->e_ident, ELFMAG, SELFMAG) && elf->e_machine == EM_AMDGPU, "not an AMDGPU code object");
    REQUIRE(elf->e_ident[EI_ABIVERSION] == 2, "only code object v4 loads in every HIP 5, 6 and 7");
    // The metadata names the target.
    char name[64];
    int length = snprintf(name, sizeof name, "amdhsa--%.*s", (int)strcspn(target, ":"), target);
    return memmem(elf, elf_size(elf), name, length) &&
           feature_suits(elf->e_flags >> 8 & 3, target, ":xnack-", ":xnack+") &&
           feature_suits(elf->e_flags >> 10 & 3, target, ":sramecc-", ":sramecc+");
}

// The bundle's code for `target`, if it has any, and the bundle's size.
static const Elf64_Ehdr *code_in_bundle(const char *bundle, const char *target, uint64_t *size) {
    static const char magic[] = "__CLANG_OFFLOAD_BUNDLE__", prefix[] = "hipv4-amdgcn-amd-amdhsa--";
    REQUIRE(!memcmp(bundle, magic, strlen(magic)), "not an offload bundle");
    const Elf64_Ehdr *found = NULL;
    uint64_t count;
    memcpy(&count, bundle + strlen(magic), 8);
    *size = 0;
    for (const char *next = bundle + strlen(magic) + 8; count--;) {
        struct { uint64_t offset, size, id_length; } entry;
        memcpy(&entry, next, sizeof entry);
        const char *id = next + sizeof entry;
        next = id + entry.id_length;
        REQUIRE(next - bundle <= 4096, "HIP 6 and 7 read only the first 4096 bytes of a bundle's table");
        if (entry.offset + entry.size > *size) *size = entry.offset + entry.size;
        const Elf64_Ehdr *code = (const Elf64_Ehdr *)(bundle + entry.offset);
        if (!strncmp(id, prefix, strlen(prefix)) && suits(code, target)) found = code;
    }
    return found;
}

static bool has_kernel(const struct object *image, const char *name) {
    char descriptor[128];
    return memmem(image->bytes, image->size, descriptor, snprintf(descriptor, sizeof descriptor, "%s.kd", name) + 1);
}

// dladdr takes the dynamic loader's lock, so this comes before the runtime's own.
static void refuse_file_mapping(const void *image) {
    Dl_info info;
    REQUIRE(!dladdr(image, &info), "HIP 6.3 would reopen %s by name to read this image", info.dli_fname);
}

// Start-up and devices

EXPORT int hipMemGetInfo(size_t *free, size_t *total) {
    CALL();
    *free = free_memory(current);
    *total = total_memory();
    return SUCCESS;
}

EXPORT int hipInit(unsigned flags) {
    start_driver();
    // Real runtimes call some of their own exports through the PLT, where a library in front of them can catch the call.
    size_t free, total;
    calling_itself = true;
    hipMemGetInfo(&free, &total);
    calling_itself = false;
    CALL();
    REQUIRE(flags == 0, "there are no flags");
    return device_count() ? SUCCESS : HIP_MAJOR == 5 ? INVALID_DEVICE : NO_DEVICE;
}

EXPORT int hipRuntimeGetVersion(int *version) {
    CALL_AT_ANY_TIME();
    *version = HIP_MAJOR * 10000000 + (HIP_MAJOR == 5 ? 7 : 1) * 100000 + 12345;
    return SUCCESS;
}

EXPORT int hipGetDeviceCount(int *count) {
    CALL();
    *count = device_count();
    return *count ? SUCCESS : NO_DEVICE;
}

EXPORT int hipGetDevice(int *device) {
    CALL();
    *device = current;
    return SUCCESS;
}

EXPORT int hipSetDevice(int device) {
    CALL();
    device_target(device);
    current = device;
    return SUCCESS;
}

static int describe(char *properties, int device, const struct layout *layout) {
    const char *target = device_target(device);
    // A caller that reads by the wrong layout finds nonsense.
    memset(properties, 0x7f, layout->size);
    sprintf(properties, "Fake Radeon %d of HIP %d", device, HIP_MAJOR);
    strcpy(properties + layout->target, target);
    *(size_t *)(properties + layout->total_memory) = total_memory();
    *(int *)(properties + layout->warp_size) = strncmp(target, "gfx9", 4) ? 32 : 64;
    *(int *)(properties + layout->threads_per_block) = 1024;
    *(int *)(properties + layout->multiprocessors) = MULTIPROCESSORS;
    *(int *)(properties + layout->cooperative_launch) = has_cooperative_launch();
    return SUCCESS;
}

// Later majors keep this name, and its layout, for old programs.
EXPORT int hipGetDeviceProperties(char *properties, int device) {
    CALL();
    return describe(properties, device, &LAYOUT_5);
}

#if HIP_MAJOR >= 6
EXPORT int hipGetDevicePropertiesR0600(char *properties, int device) {
    CALL();
    return describe(properties, device, &LAYOUT_6);
}
#endif

// Streams and memory

EXPORT int hipStreamCreateWithFlags(uint64_t *stream, unsigned flags) {
    CALL();
    return create_stream(current, flags, stream);
}

EXPORT int hipStreamSynchronize(uint64_t stream) {
    CALL();
    find_on(current, STREAM, stream);
    return SUCCESS;
}

EXPORT int hipStreamDestroy(uint64_t stream) {
    RELEASING_CALL();
    destroy(find(STREAM, stream));
    return injected;
}

EXPORT int hipMalloc(uint64_t *address, size_t size) {
    CALL();
    return allocate(current, size, address);
}

EXPORT int hipFree(uint64_t address) {
    RELEASING_CALL();
    destroy(find(MEMORY, address));
    return injected;
}

EXPORT int hipMemcpyAsync(uint64_t to, uint64_t from, size_t size, int kind, uint64_t stream) {
    enum { TO_DEVICE = 1, FROM_DEVICE = 2 };
    CALL();
    REQUIRE(kind == is_device_address(to) * TO_DEVICE + is_device_address(from) * FROM_DEVICE && kind,
            "a copy of kind %d does not match its pointers", kind);
    return copy(find_on(current, STREAM, stream)->device, to, from, size);
}

// Modules

EXPORT int hipModuleLoadData(uint64_t *module, const void *image) {
    refuse_file_mapping(image);
    CALL();
    const char *target = device_target(current);
    uint64_t size = 0;
    bool is_elf = !memcmp(image, ELFMAG, SELFMAG);
    REQUIRE(is_elf ? suits(image, target) : code_in_bundle(image, target, &size) != NULL, "no code for %s", target);
    struct object *loaded = create(MODULE, current, is_elf ? elf_size(image) : size);
    borrow(loaded, image);
    *module = loaded->handle;
    return SUCCESS;
}

EXPORT int hipModuleUnload(uint64_t module) {
    RELEASING_CALL();
    destroy(find(MODULE, module));
    return injected;
}

EXPORT int hipModuleGetFunction(uint64_t *function, uint64_t module, const char *name) {
    CALL();
    struct object *image = find_on(current, MODULE, module);
    if (!has_kernel(image, name)) return NOT_FOUND;
    *function = create_function(image, name)->handle;
    return SUCCESS;
}

// The compiler's hooks

struct wrapper {
    uint32_t magic, version;
    const char *bundle;
    void *unused;
};

EXPORT uint64_t __hipRegisterFatBinary(const struct wrapper *wrapper) {
    refuse_file_mapping(wrapper->bundle);
    BEGIN(false);
    if (injected) return 0;
    REQUIRE(wrapper->magic == 0x48495046 && wrapper->version == 1, "not a fat binary's wrapper");
    uint64_t size = 0;
    for (int device = 0; device < device_count(); device++) {
        const char *target = device_target(device);
        REQUIRE(code_in_bundle(wrapper->bundle, target, &size) || HIP_MAJOR > 5, "HIP 5.2 aborts: no code for %s", target);
    }
    struct object *binary = create(FAT_BINARY, 0, size);
    borrow(binary, wrapper->bundle);
    return binary->handle;
}

EXPORT void __hipRegisterFunction(uint64_t binary, uint64_t key, const char *unused_name, const char *name, unsigned limit,
                                  void *thread, void *block, void *block_size, void *grid_size, int *warp_size) {
    BEGIN(false);
    (void)unused_name, (void)limit;
    REQUIRE(!thread && !block && !block_size && !grid_size && !warp_size, "compilers pass null for these");
    REQUIRE(key && !find_if_live(FUNCTION, key), "the key is null, or registered already");
    struct object *image = find(FAT_BINARY, binary);
    REQUIRE(has_kernel(image, name), "the bundle has no kernel named %s", name);
    create_function(image, name)->handle = key;
}

EXPORT void __hipUnregisterFatBinary(uint64_t binary) {
    BEGIN(false);
    destroy(find(FAT_BINARY, binary));
}

// Launches, of a module's function or of a registered key

static const struct kernel *kernel_of(uint64_t handle, enum kind source) {
    struct object *function = find(FUNCTION, handle);
    REQUIRE(function->owner->kind == source, "a module's function and a registered key are not interchangeable");
    check_borrowed(function->owner);
    uint64_t size;
    if (source == MODULE) find_on(current, FUNCTION, handle);
    else REQUIRE(code_in_bundle(function->owner->borrowed, device_target(current), &size), "no code for this device");
    return function->kernel;
}

static int enqueue(uint64_t function, enum kind source, struct shape shape, uint64_t stream, uint64_t **parameters) {
    return launch(kernel_of(function, source), find_on(current, STREAM, stream), shape, parameters);
}

EXPORT int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, uint64_t function, int threads, size_t shared) {
    CALL();
    kernel_of(function, MODULE);
    *blocks = resident_blocks(threads, shared);
    return SUCCESS;
}

EXPORT int hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, uint64_t key, int threads, size_t shared) {
    CALL();
    kernel_of(key, FAT_BINARY);
    *blocks = resident_blocks(threads, shared);
    return SUCCESS;
}

EXPORT int hipModuleLaunchKernel(uint64_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                 unsigned bz, unsigned shared, uint64_t stream, uint64_t **parameters, void **extra) {
    CALL();
    REQUIRE(!extra, "both parameters and `extra`");
    return enqueue(function, MODULE, (struct shape){{gx, gy, gz}, {bx, by, bz}, shared, false}, stream, parameters);
}

EXPORT int hipModuleLaunchCooperativeKernel(uint64_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                            unsigned by, unsigned bz, unsigned shared, uint64_t stream,
                                            uint64_t **parameters) {
    CALL();
    return enqueue(function, MODULE, (struct shape){{gx, gy, gz}, {bx, by, bz}, shared, true}, stream, parameters);
}

static struct shape shape_of(dim3 grid, dim3 block, unsigned shared, bool cooperative) {
    return (struct shape){{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared, cooperative};
}

EXPORT int hipLaunchKernel(uint64_t key, dim3 grid, dim3 block, uint64_t **parameters, size_t shared, uint64_t stream) {
    CALL();
    return enqueue(key, FAT_BINARY, shape_of(grid, block, shared, false), stream, parameters);
}

EXPORT int hipLaunchCooperativeKernel(uint64_t key, dim3 grid, dim3 block, uint64_t **parameters, unsigned shared,
                                      uint64_t stream) {
    CALL();
    return enqueue(key, FAT_BINARY, shape_of(grid, block, shared, true), stream, parameters);
}
