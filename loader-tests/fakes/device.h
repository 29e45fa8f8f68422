// What the fake runtimes share: configuration, failure on demand, device memory and the embedded kernels.
// It shares no code with lazyhip. A broken rule prints a line and ends the process with status 70.
//
//   FAKE_DEVICES      targets, separated by commas; empty for no device
//   FAKE_MEMORY       bytes on each device, by default 256 MiB
//   FAKE_FRAGILE_EXIT set, no other thread may call during the exit handlers
//   FAKE_COOPERATIVE  0 for devices without cooperative launch
//   FAKE_VIRTUAL_MEMORY 0 for devices without virtual memory management
//   FAKE_WRONG        a kernel that gives a wrong answer

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

// These have the same numbers in HIP and CUDA.
enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, DEINITIALIZED = 4, NO_DEVICE = 100, UNKNOWN = 999 };

enum { MULTIPROCESSORS = 6, MAX_DEVICES = 8, MAX_PARAMETERS = 9 };

__attribute__((noreturn, format(printf, 1, 2))) void violation(const char *format, ...);
// A rule of the vendor's API that the caller must keep. The fakes ship in lazyhip-loader, so this is not the tests' CHECK.
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

// With FAKE_FRAGILE_EXIT, exit handlers and compilations take long enough to overlap, and must not.
void expect_no_call_beside(bool exit_handler);
void linger_if_fragile(void);
void linger_in_exit_handler(void);

// Every function begins with one of these, and holds the lock until it returns.
int begin_call(const char *function, bool needs_start);
void end_call(const int *status);
#define BEGIN(needs_start) __attribute__((cleanup(end_call))) const int injected = begin_call(__func__, needs_start)
#define CALL_AT_ANY_TIME() BEGIN(false); if (injected) return injected
#define CALL() BEGIN(true); if (injected) return injected
// For a function that releases something. It does so even when told to fail, and then returns `injected`.
#define RELEASING_CALL() BEGIN(true)

// The work of hipInit or cuInit, without the lock: a dlopen, and a thread and a descriptor that stay for good.
void start_driver(void);
// While it is set, this thread's calls are the runtime's own, and are neither counted nor made to fail.
extern __thread bool calling_itself;

int device_count(void);
const char *device_target(int device);
uint64_t total_memory(void);
uint64_t free_memory(int device);
bool has_cooperative_launch(void);

enum kind { MEMORY, MODULE, FUNCTION, STREAM, FAT_BINARY, CONTEXT, EVENT, REGISTRATION, LINKER, GRAPH, EXECUTABLE,
            RESERVATION, PHYSICAL, MAPPING };

struct object {
    struct object *next;
    enum kind kind;
    int device;
    // What callers see. It is never used twice, and the host cannot read through it.
    uint64_t handle;
    uint64_t size;
    // The contents of memory, or a copy of a module's image.
    unsigned char *bytes;
    // The caller's image, where the runtime goes on using it.
    const void *borrowed;
    // A function goes with its module, and is not counted as live.
    struct object *owner;
    // Null for a function that was translated from AMD's code.
    const struct kernel *kernel;
    // For memory of another process, and for an event that one may open.
    bool is_interprocess;
};

struct object *create(enum kind, int device, uint64_t size);
// The head of the list of all that are live.
struct object *newest_object(void);
struct object *find(enum kind, uint64_t handle);
struct object *find_on(int device, enum kind, uint64_t handle);
struct object *find_if_live(enum kind, uint64_t handle);
void destroy(struct object *);
// Makes `object` depend on the caller's image, which must stay as it is until the object is destroyed.
void borrow(struct object *, const void *image);
void check_borrowed(const struct object *);

struct object *create_function(struct object *image, const char *name);
int create_stream(int device, unsigned flags, uint64_t *stream);
int allocate(int device, uint64_t size, uint64_t *address);
bool is_device_address(uint64_t address);
// Whether a device's kernels may touch another's memory.
extern bool has_peer_access[MAX_DEVICES][MAX_DEVICES];
enum { ANY_DEVICE = -1 };
// The host's view of a range that must lie within one allocation, which `device` may touch.
void *reach(int device, uint64_t address, uint64_t size);
int copy(int device, uint64_t to, uint64_t from, uint64_t size);
// The same within reserved addresses, or null for others. Only the fake libcuda has any.
__attribute__((weak)) void *reach_mapped(int device, uint64_t address, uint64_t size);

struct shape {
    unsigned grid[3], block[3], shared_bytes;
    bool cooperative;
};

// What one block covers, in the vendor's build of the kernels.
extern const unsigned vectors_per_block;

const struct kernel *kernel_named(const char *name);
const char *kernel_name(const struct kernel *);
int parameter_count(const struct kernel *);
int resident_blocks(int threads, size_t shared_bytes);
int launch(const struct kernel *, const struct object *stream, struct shape, uint64_t **parameters);
