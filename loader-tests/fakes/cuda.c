// A strict libcuda. See device.h, and the other cuda_*.c for its streams, its graphs and translated kernels.

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda.h"

enum { NOT_FOUND = 500, DEEPEST = 8 };

static struct { struct object *object; int retains; } primary[MAX_DEVICES];
static __thread uint64_t context_stack[DEEPEST];
static __thread int depth;

static _Atomic enum { UNOPENED, OPEN, CLOSED } compiler;

const unsigned vectors_per_block = 256;

int current(void) {
    // Any call may use the compiler.
    expect_no_call_beside(compiler == CLOSED);
    REQUIRE(depth > 0, "no context is current");
    return find(CONTEXT, context_stack[depth - 1])->device;
}

// Start-up and devices

// The devices that CUDA_VISIBLE_DEVICES leaves. Its list ends at the first item that is no device's index.
static int visible_devices(int devices[MAX_DEVICES]) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    int count = 0;
    for (char *end; count < device_count(); count++) {
        devices[count] = list ? strtol(list, &end, 10) : count;
        if ((list && end == list) || devices[count] < 0 || devices[count] >= device_count()) break;
        if (list) list = end + (*end == ',');
    }
    return count;
}

EXPORT int cuInit(unsigned flags) {
    start_driver();
    CALL();
    REQUIRE(flags == 0, "there are no flags");
    return visible_devices((int[MAX_DEVICES]){0}) ? SUCCESS : NO_DEVICE;
}

EXPORT int cuGetErrorName(int status, const char **name) {
    *name = status == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return *name ? SUCCESS : INVALID_VALUE;
}

EXPORT int cuDriverGetVersion(int *version) {
    CALL();
    const char *named = getenv("FAKE_CUDA_VERSION");
    *version = named ? atoi(named) : 12040;
    return SUCCESS;
}

EXPORT int cuDeviceGetCount(int *count) {
    CALL();
    *count = visible_devices((int[MAX_DEVICES]){0});
    return SUCCESS;
}

EXPORT int cuDeviceGet(int *device, int ordinal) {
    CALL();
    int devices[MAX_DEVICES];
    REQUIRE(ordinal >= 0 && ordinal < visible_devices(devices), "there is no device %d", ordinal);
    *device = devices[ordinal];
    return SUCCESS;
}

EXPORT int cuDeviceGetName(char *name, int size, int device) {
    CALL();
    snprintf(name, size, "Fake GeForce %d", device);
    return SUCCESS;
}

EXPORT int cuDeviceGetUuid(char uuid[16], int device) {
    CALL();
    memset(uuid, device + 1, 16);
    return SUCCESS;
}

EXPORT int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    CALL();
    device_target(device);
    *bytes = total_memory();
    return SUCCESS;
}

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device) {
    CALL();
    int capability = atoi(device_target(device) + strlen("sm_"));
    switch (attribute) {
    case 16: *value = MULTIPROCESSORS; break;
    case 39: *value = THREADS_PER_MULTIPROCESSOR; break;
    case 75: *value = capability / 10; break;
    case 76: *value = capability % 10; break;
    case 81: case 97: *value = 96 << 10; break; // Shared memory.
    case 95: *value = has_cooperative_launch(); break;
    case 102: *value = !getenv("FAKE_VIRTUAL_MEMORY") || atoi(getenv("FAKE_VIRTUAL_MEMORY")); break;
    default: *value = 1;
    }
    return SUCCESS;
}

// Contexts

EXPORT int cuDevicePrimaryCtxRetain(uint64_t *context, int device) {
    CALL();
    device_target(device);
    if (primary[device].retains++ == 0) primary[device].object = create(CONTEXT, device, 0);
    *context = primary[device].object->handle;
    return SUCCESS;
}

EXPORT int cuDevicePrimaryCtxRelease_v2(int device) {
    RELEASING_CALL();
    REQUIRE(primary[device].retains > 0, "the context was released more often than it was retained");
    if (--primary[device].retains == 0) destroy(primary[device].object);
    return injected;
}

EXPORT int cuCtxPushCurrent_v2(uint64_t context) {
    CALL();
    REQUIRE(depth < DEEPEST, "contexts are pushed and not popped");
    context_stack[depth++] = find(CONTEXT, context)->handle;
    return SUCCESS;
}

EXPORT int cuCtxPopCurrent_v2(uint64_t *context) {
    RELEASING_CALL();
    REQUIRE(depth > 0, "no context is current");
    *context = context_stack[--depth];
    return injected;
}

EXPORT int cuCtxGetCurrent(uint64_t *context) {
    CALL();
    *context = depth ? context_stack[depth - 1] : 0;
    return SUCCESS;
}

// Device memory

EXPORT int cuMemGetInfo_v2(size_t *free, size_t *total) {
    CALL();
    *free = free_memory(current());
    *total = total_memory();
    return SUCCESS;
}

EXPORT int cuMemAlloc_v2(uint64_t *address, size_t size) {
    CALL();
    return allocate(current(), size, address);
}

EXPORT int cuMemFree_v2(uint64_t address) {
    RELEASING_CALL();
    run_pending(0);
    REQUIRE(!find(MEMORY, address)->is_interprocess, "the memory is another process's");
    destroy(find_on(current(), MEMORY, address));
    return injected;
}

// The compiler, a library that the driver opens at its first use. It has exit handlers of its own.

static _Atomic unsigned compilations, compiling;
static pid_t compiler_opened_in;

static void close_compiler(void) {
    // The real one would wait for a lock whose holder is not in this process.
    REQUIRE(!compiling || compiler_opened_in == getpid() || !getenv("FAKE_FRAGILE_EXIT"), "forked during a compilation");
    compiler = CLOSED;
    linger_in_exit_handler();
}

static void open_compiler(void) {
    expect_no_call_beside(compiler == CLOSED);
    if (compiler != UNOPENED) return;
    compiler = OPEN;
    compiler_opened_in = getpid();
    atexit(close_compiler);
}

void compile(void) {
    open_compiler();
    compiling++;
    compilations++;
    linger_if_fragile();
    compiling--;
    expect_no_call_beside(compiler == CLOSED);
}

// How many have begun.
EXPORT unsigned fake_compilations(void) { return compilations; }

EXPORT int cuLinkCreate_v2(unsigned count, const int *options, void **values, uint64_t *linker) {
    CALL();
    open_compiler();
    REQUIRE(count == 0 || (options && values), "options are missing");
    *linker = create(LINKER, current(), 0)->handle;
    return SUCCESS;
}

EXPORT int cuLinkDestroy(uint64_t linker) {
    RELEASING_CALL();
    destroy(find_on(current(), LINKER, linker));
    return injected;
}

// Modules and launches

EXPORT int cuModuleLoadDataEx(uint64_t *module, const char *ptx, unsigned count, const int *options, void **values) {
    CALL();
    compile();
    // Machine code is taken to have no kernels, unless this compiler made it.
    REQUIRE(!strncmp(ptx, "\177ELF", 4) || (strstr(ptx, ".version") && strstr(ptx, ".target sm_")), "not PTX");
    REQUIRE(count == 0 || (options && values), "options are missing");
    struct object *loaded = create(MODULE, current(), strlen(ptx) + 1);
    strcpy((char *)loaded->bytes, ptx);
    *module = loaded->handle;
    return SUCCESS;
}

EXPORT int cuModuleUnload(uint64_t module) {
    RELEASING_CALL();
    destroy(find_on(current(), MODULE, module));
    return injected;
}

EXPORT int cuModuleGetFunction(uint64_t *function, uint64_t module, const char *name) {
    CALL();
    struct object *ptx = find_on(current(), MODULE, module);
    char entry[1024];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    if (!strstr((char *)ptx->bytes, entry)) return NOT_FOUND;
    *function = create_function(ptx, name)->handle;
    return SUCCESS;
}

static const struct kernel *kernel_of(uint64_t function) { return find_on(current(), FUNCTION, function)->kernel; }

// Gives the number of the module's kernels, and writes as many of them as there is room for.
static unsigned list_functions(uint64_t module, uint64_t *functions, unsigned room) {
    struct object *ptx = find_on(current(), MODULE, module);
    unsigned count = 0;
    char name[256];
    for (char *at = (char *)ptx->bytes; (at = strstr(at + 1, ".entry ")) && sscanf(at, ".entry %255[^(]", name); count++)
        if (count < room) functions[count] = create_function(ptx, name)->handle;
    return count;
}

EXPORT int cuModuleGetFunctionCount(unsigned *count, uint64_t module) {
    CALL();
    *count = list_functions(module, NULL, 0);
    return SUCCESS;
}

EXPORT int cuModuleEnumerateFunctions(uint64_t *functions, unsigned room, uint64_t module) {
    CALL();
    list_functions(module, functions, room);
    return SUCCESS;
}

EXPORT int cuFuncGetName(const char **name, uint64_t function) {
    CALL();
    *name = kernel_name(kernel_of(function));
    return SUCCESS;
}

EXPORT int cuFuncGetAttribute(int *value, int attribute, uint64_t function) {
    CALL();
    enum { MAX_THREADS = 0, REGISTERS = 4 };
    if (kernel_of(function)) *value = attribute == MAX_THREADS ? 256 : 64;
    else if (attribute == MAX_THREADS) *value = translated_max_threads(function);
    else *value = attribute == REGISTERS ? translated_registers(function) : 0;
    return SUCCESS;
}

EXPORT int cuFuncSetAttribute(uint64_t function, int attribute, int value) {
    CALL();
    int static_bytes = kernel_of(function) ? 64 : 0;
    REQUIRE(attribute == 8 && value >= 0 && value <= (96 << 10) - static_bytes, "more dynamic shared memory than there is");
    return SUCCESS;
}

EXPORT int cuFuncGetParamInfo(uint64_t function, size_t index, size_t *offset, size_t *size) {
    CALL();
    const struct kernel *kernel = kernel_of(function);
    if (index >= (size_t)(kernel ? parameter_count(kernel) : 1)) return INVALID_VALUE;
    *offset = 8 * index;
    *size = kernel ? 8 : translated_parameter_bytes(function);
    return SUCCESS;
}

EXPORT int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, uint64_t function, int threads, size_t shared) {
    CALL();
    *blocks = kernel_of(function) ? resident_blocks(threads, shared) : translated_resident_blocks(function, threads);
    return SUCCESS;
}

EXPORT int cuLaunchKernel(uint64_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, uint64_t stream, uint64_t **parameters, uintptr_t *extra) {
    CALL();
    const struct kernel *kernel = kernel_of(function);
    uint64_t arguments[MAX_PARAMETERS], *pointers[MAX_PARAMETERS];
    REQUIRE(!parameters != !extra, "either parameters or `extra`");
    struct shape shape = {{gx, gy, gz}, {bx, by, bz}, shared, false};
    if (extra) {
        size_t size = kernel ? 8u * parameter_count(kernel) : translated_parameter_bytes(function);
        REQUIRE(extra[0] == 1 && extra[2] == 2 && extra[4] == 0 && *(size_t *)extra[3] == size, "`extra` is malformed");
        if (!kernel) return launch_translated(function, stream, shape, (void *)extra[1]);
        memcpy(arguments, (void *)extra[1], size);
        for (int i = 0; i < MAX_PARAMETERS; i++) pointers[i] = &arguments[i];
    }
    run_pending(stream);
    return launch(kernel, find_on(current(), STREAM, stream), shape, extra ? pointers : parameters);
}

EXPORT int cuLaunchCooperativeKernel(uint64_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                     unsigned bz, unsigned shared, uint64_t stream, uint64_t **parameters) {
    CALL();
    run_pending(stream);
    struct shape shape = {{gx, gy, gz}, {bx, by, bz}, shared, true};
    if (!kernel_of(function)) return launch_translated(function, stream, shape, parameters[0]);
    return launch(kernel_of(function), find_on(current(), STREAM, stream), shape, parameters);
}
