// The rules and bookkeeping of a fake runtime.

#define _GNU_SOURCE
#include "device.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *objects;
static _Atomic pid_t started_in;
static bool shut_down;
static __thread bool is_exiting;
static uint64_t calls, failing_call;
static const char *failed_function;
static void (*start_callback)(void);
static __thread const char *current_function = "the runtime's exit handler";
__thread bool calling_itself;
bool has_peer_access[MAX_DEVICES][MAX_DEVICES];

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "fake runtime: %s: ", current_function);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(70);
}

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value ? value : otherwise;
}

// A real runtime can crash if another thread is in a call while its exit handlers run.
void expect_no_call_beside(bool exit_handler) {
    REQUIRE(!exit_handler || is_exiting || !getenv("FAKE_FRAGILE_EXIT"), "called beside an exit handler");
}

void linger_if_fragile(void) {
    if (getenv("FAKE_FRAGILE_EXIT")) usleep(20000);
}

void linger_in_exit_handler(void) {
    is_exiting = true;
    linger_if_fragile();
}

int begin_call(const char *function, bool needs_start) {
    current_function = function;
    REQUIRE(started_in || !needs_start, "called before the runtime was initialised");
    REQUIRE(!started_in || started_in == getpid(), "called in a child that was forked after initialisation");
    pthread_mutex_lock(&lock);
    if (calling_itself) return SUCCESS;
    if (++calls == failing_call) {
        failed_function = function;
        return UNKNOWN;
    }
    expect_no_call_beside(shut_down);
    return shut_down ? DEINITIALIZED : SUCCESS;
}

void end_call(const int *status) {
    (void)status;
    pthread_mutex_unlock(&lock);
}

// Real runtimes take themselves apart in an exit handler, and visit their modules as they do.
static void shut_down_at_exit(void) {
    if (started_in != getpid()) return;
    pthread_mutex_lock(&lock);
    current_function = "the runtime's exit handler";
    shut_down = true;
    for (struct object *object = objects; object; object = object->next) check_borrowed(object);
    pthread_mutex_unlock(&lock);
    linger_in_exit_handler();
}

static void *idle(void *argument) {
    for (;;) pause();
    return argument;
}

void start_driver(void) {
    if (start_callback) start_callback();
    REQUIRE(dlopen("libm.so.6", RTLD_NOW), "%s", dlerror());
    pid_t nobody = 0;
    if (!atomic_compare_exchange_strong(&started_in, &nobody, getpid())) return;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0, "cannot start a thread");
    pthread_setname_np(thread, "fake-driver");
    REQUIRE(open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0, "cannot open a descriptor");
    atexit(shut_down_at_exit);
}

int device_count(void) {
    const char *list = setting("FAKE_DEVICES", DEFAULT_DEVICE);
    int count = *list != '\0';
    for (; *list; list++) count += *list == ',';
    REQUIRE(count <= MAX_DEVICES, "FAKE_DEVICES has too many");
    return count;
}

const char *device_target(int device) {
    static __thread char target[64];
    REQUIRE(device >= 0 && device < device_count(), "there is no device %d", device);
    const char *list = setting("FAKE_DEVICES", DEFAULT_DEVICE);
    while (device--) list = strchr(list, ',') + 1;
    snprintf(target, sizeof target, "%.*s", (int)strcspn(list, ","), list);
    return target;
}

uint64_t total_memory(void) { return strtoull(setting("FAKE_MEMORY", "268435456"), NULL, 10); }

uint64_t free_memory(int device) {
    uint64_t left = total_memory();
    for (struct object *object = objects; object; object = object->next)
        if (object->kind == MEMORY && object->device == device) left -= object->size;
    return left;
}

bool has_cooperative_launch(void) { return strcmp(setting("FAKE_COOPERATIVE", "1"), "0") != 0; }

// Beyond the 47 bits of a process's addresses, so that a host that reads device memory crashes.
#define FIRST_HANDLE (1ull << 60)

struct object *create(enum kind kind, int device, uint64_t size) {
    static uint64_t next_handle = FIRST_HANDLE;
    struct object *object = malloc(sizeof *object);
    unsigned char *bytes = malloc(size + 1);
    REQUIRE(object && bytes, "the host has no room for %llu bytes", (unsigned long long)size);
    // Nobody may count on new memory being zero.
    memset(bytes, 0xa5, size);
    *object = (struct object){objects, kind, device, next_handle, size, bytes, NULL, NULL, NULL, false};
    next_handle += (size + 511) / 256 * 256;
    return objects = object;
}

struct object *newest_object(void) { return objects; }

struct object *find_if_live(enum kind kind, uint64_t handle) {
    struct object *object = objects;
    while (object && !(object->kind == kind && object->handle == handle)) object = object->next;
    return object;
}

struct object *find(enum kind kind, uint64_t handle) {
    static const char *const names[] = {"allocation", "module", "function", "stream", "fat binary", "context", "event",
                                        "registration", "linker", "graph", "executable graph", "reservation",
                                        "physical memory", "mapping"};
    struct object *object = find_if_live(kind, handle);
    REQUIRE(object, "%#llx is not a live %s", (unsigned long long)handle, names[kind]);
    return object;
}

struct object *find_on(int device, enum kind kind, uint64_t handle) {
    struct object *object = find(kind, handle);
    REQUIRE(object->device == device, "device %d is current, but the handle is device %d's", device, object->device);
    return object;
}

void destroy(struct object *doomed) {
    check_borrowed(doomed);
    // The list runs from newest to oldest, so what an object owns comes before the object.
    for (struct object **link = &objects, *object = NULL; object != doomed;) {
        object = *link;
        if (object != doomed && object->owner != doomed) {
            link = &object->next;
            continue;
        }
        *link = object->next;
        free(object->bytes);
        if (object != doomed) free(object);
    }
    free(doomed);
}

void borrow(struct object *object, const void *image) {
    object->borrowed = image;
    memcpy(object->bytes, image, object->size);
}

void check_borrowed(const struct object *object) {
    if (!object->borrowed) return;
    uintptr_t start = (uintptr_t)object->borrowed, page = start / getpagesize() * getpagesize();
    bool mapped = msync((void *)page, start - page + object->size, MS_ASYNC) == 0;
    REQUIRE(mapped && !memcmp(object->bytes, object->borrowed, object->size), "an image was freed before its unload");
}

struct object *create_function(struct object *image, const char *name) {
    struct object *function = create(FUNCTION, image->device, 0);
    function->owner = image;
    function->kernel = *name == '$' ? NULL : kernel_named(name);
    return function;
}

int create_stream(int device, unsigned flags, uint64_t *stream) {
    REQUIRE(flags == 1, "a blocking stream would wait for the host's work");
    *stream = create(STREAM, device, 0)->handle;
    return SUCCESS;
}

int allocate(int device, uint64_t size, uint64_t *address) {
    REQUIRE(size > 0, "an allocation of no bytes");
    if (size > free_memory(device)) return OUT_OF_MEMORY;
    *address = create(MEMORY, device, size)->handle;
    return SUCCESS;
}

bool is_device_address(uint64_t address) { return address >= FIRST_HANDLE; }

void *reach(int device, uint64_t address, uint64_t size) {
    void *mapped = reach_mapped ? reach_mapped(device, address, size) : NULL;
    if (mapped) return mapped;
    for (struct object *memory = objects; memory; memory = memory->next) {
        uint64_t offset = address - memory->handle;
        if (memory->kind != MEMORY || offset > memory->size || size > memory->size - offset) continue;
        bool is_allowed = device == ANY_DEVICE || device == memory->device || has_peer_access[device][memory->device];
        REQUIRE(is_allowed, "memory of device %d is used on device %d", memory->device, device);
        return memory->bytes + offset;
    }
    violation("%llu bytes at %#llx are not within one allocation", (unsigned long long)size, (unsigned long long)address);
}

int copy(int device, uint64_t to, uint64_t from, uint64_t size) {
    REQUIRE(to - from >= size && from - to >= size, "the two ranges overlap");
    memcpy(is_device_address(to) ? reach(device, to, size) : (void *)to,
           is_device_address(from) ? reach(device, from, size) : (void *)from, size);
    return SUCCESS;
}

// For the tests, which call these while the runtime is idle.

EXPORT int fake_live_objects(void) {
    int count = 0;
    for (struct object *object = objects; object; object = object->next) count += !object->owner;
    return count;
}

EXPORT uint64_t fake_calls(void) { return calls; }

EXPORT void fake_fail_at(uint64_t nth_call_from_now) {
    failing_call = calls + nth_call_from_now;
    failed_function = NULL;
}

// The function that was made to fail, if it came to that.
EXPORT const char *fake_stop_failing(void) {
    failing_call = 0;
    return failed_function;
}

EXPORT void fake_call_at_start(void (*callback)(void)) { start_callback = callback; }
