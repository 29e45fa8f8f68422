// The fake libcuda's streams, events and pinned memory. Work runs as late as CUDA allows: only when something
// waits for it. So whoever touches a buffer too early gets wrong bytes every time.

#include <stdlib.h>

#include "cuda.h"

enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2, MEMORY_TYPE = 2, MAX_PENDING = 256, NOT_READY = 600 };

// A copy, a write of a value, a call of a host function, or a wait for another stream.
static struct work {
    uint64_t stream, number;
    uint64_t to, from, size;
    uint64_t value, value_bytes;
    void (*callback)(uint64_t stream, int status, void *argument);
    void (*function)(void *), *argument;
    uint64_t awaited_stream, awaited_number;
} pending[MAX_PENDING];
static int pending_count;
uint64_t device_milliseconds;
static uint64_t last_number, pinned_bytes, pageable_bytes;

// An event's contents: it is reached with the work of its stream up to this number.
struct point {
    uint64_t stream, number, milliseconds;
};

static int enqueue(uint64_t stream, struct work work) {
    REQUIRE(pending_count < MAX_PENDING, "nobody waits for the work");
    work.stream = find_on(current(), STREAM, stream)->handle;
    work.number = ++last_number;
    pending[pending_count++] = work;
    return SUCCESS;
}

static void run_until(struct point end) {
    for (int index = 0; index < pending_count; index++) {
        struct work work = pending[index];
        if ((end.stream && work.stream != end.stream) || work.number > end.number) continue;
        for (pending_count--; index < pending_count; index++) pending[index] = pending[index + 1];
        find(STREAM, work.stream);
        // A copy needs no peer access.
        if (work.size) copy(ANY_DEVICE, work.to, work.from, work.size);
        if (work.value_bytes) copy(find(STREAM, work.stream)->device, work.to, (uint64_t)&work.value, work.value_bytes);
        if (work.callback) work.callback(work.stream, SUCCESS, work.argument);
        else if (work.function) work.function(work.argument);
        if (work.awaited_stream) run_until((struct point){work.awaited_stream, work.awaited_number, 0});
        index = -1;
    }
}

void run_pending(uint64_t stream) { run_until((struct point){stream, UINT64_MAX, 0}); }

// A query finishes the work that it asks about, unless FAKE_BUSY leaves that to a wait.
static int query(struct point end) {
    if (!getenv("FAKE_BUSY")) run_until(end);
    for (int index = 0; index < pending_count; index++)
        if (pending[index].stream == end.stream && pending[index].number <= end.number) return NOT_READY;
    return SUCCESS;
}

// Streams

EXPORT int cuStreamCreateWithPriority(uint64_t *stream, unsigned flags, int priority) {
    CALL();
    REQUIRE(priority <= 0, "no priority is less urgent than 0");
    return create_stream(current(), flags, stream);
}

// A stream that reports a failure has nothing left to run.
EXPORT int cuStreamSynchronize(uint64_t stream) {
    RELEASING_CALL();
    run_pending(find_on(current(), STREAM, stream)->handle);
    return injected;
}

EXPORT int cuStreamQuery(uint64_t stream) {
    CALL();
    return query((struct point){find_on(current(), STREAM, stream)->handle, UINT64_MAX, 0});
}

EXPORT int cuStreamDestroy_v2(uint64_t stream) {
    RELEASING_CALL();
    run_pending(stream);
    destroy(find_on(current(), STREAM, stream));
    return injected;
}

EXPORT int cuLaunchHostFunc(uint64_t stream, void (*function)(void *), void *argument) {
    CALL();
    return enqueue(stream, (struct work){.function = function, .argument = argument});
}

// No kernel of the fake's faults, so the status is always success.
EXPORT int cuStreamAddCallback(uint64_t stream, void (*callback)(uint64_t, int, void *), void *argument, unsigned flags) {
    CALL();
    REQUIRE(flags == 0, "there are no flags");
    return enqueue(stream, (struct work){.callback = callback, .argument = argument});
}

// Events

static struct point *point_of(uint64_t event) { return (struct point *)find_on(current(), EVENT, event)->bytes; }

EXPORT int cuEventCreate(uint64_t *event, unsigned flags) {
    CALL();
    REQUIRE(flags == 0 || flags == 2 || flags == 6, "an event is timed or it is not, and an interprocess one is not");
    *event = create(EVENT, current(), sizeof(struct point))->handle;
    *point_of(*event) = (struct point){0, 0, 0};
    find(EVENT, *event)->is_interprocess = flags == 6;
    return SUCCESS;
}

static bool is_foreign(uint64_t event) { return ((const struct point *)find(EVENT, event)->bytes)->stream == UINT64_MAX; }

uint64_t create_foreign_event(void) {
    uint64_t event = create(EVENT, current(), sizeof(struct point))->handle;
    *point_of(event) = (struct point){UINT64_MAX, 0, 0};
    return event;
}

EXPORT int cuEventDestroy_v2(uint64_t event) {
    RELEASING_CALL();
    destroy(find_on(current(), EVENT, event));
    return injected;
}

void record(uint64_t event, uint64_t stream) {
    if (getenv("FAKE_BUSY")) enqueue(stream, (struct work){0});
    *point_of(event) = (struct point){find_on(current(), STREAM, stream)->handle, last_number, device_milliseconds};
}

EXPORT int cuEventRecord(uint64_t event, uint64_t stream) {
    CALL();
    record(event, stream);
    return SUCCESS;
}

EXPORT int cuEventElapsedTime(float *milliseconds, uint64_t start, uint64_t end) {
    CALL();
    REQUIRE(point_of(start)->stream && point_of(end)->stream, "an event was never recorded");
    *milliseconds = (int64_t)(point_of(end)->milliseconds - point_of(start)->milliseconds);
    return SUCCESS;
}

EXPORT int cuEventQuery(uint64_t event) {
    CALL();
    return is_foreign(event) ? NOT_READY : query(*point_of(event));
}

EXPORT int cuEventSynchronize(uint64_t event) {
    CALL();
    REQUIRE(!is_foreign(event), "the wait would never end");
    run_until(*point_of(event));
    return SUCCESS;
}

EXPORT int cuStreamWaitEvent(uint64_t stream, uint64_t event, unsigned flags) {
    CALL();
    REQUIRE(flags == 0, "there are no flags outside a capture");
    REQUIRE(!is_foreign(event), "the wait would never end");
    // The event may be another GPU's.
    const struct point *point = (const struct point *)find(EVENT, event)->bytes;
    return enqueue(stream, (struct work){.awaited_stream = point->stream, .awaited_number = point->number});
}

// Pinned memory and copies

// A registration's contents.
struct range {
    uint64_t start, size;
};

static struct object *registration_at(uint64_t address) {
    for (struct object *object = newest_object(); object; object = object->next) {
        const struct range *range = (const struct range *)object->bytes;
        if (object->kind == REGISTRATION && address - range->start < range->size) return object;
    }
    return NULL;
}

EXPORT int cuMemHostRegister_v2(uint64_t start, size_t size, unsigned flags) {
    CALL();
    REQUIRE(flags == 3 && !registration_at(start), "memory is pinned once, as portable and mapped");
    *(struct range *)create(REGISTRATION, current(), sizeof(struct range))->bytes = (struct range){start, size};
    pinned_bytes += size;
    return SUCCESS;
}

EXPORT int cuMemHostGetDevicePointer_v2(uint64_t *device, uint64_t host, unsigned flags) {
    CALL();
    REQUIRE(flags == 0 && registration_at(host), "the memory is not pinned");
    *device = host;
    return SUCCESS;
}

EXPORT int cuMemHostUnregister(uint64_t start) {
    RELEASING_CALL();
    struct object *registration = registration_at(start);
    REQUIRE(registration, "the memory is not pinned");
    for (const struct work *work = pending; work < pending + pending_count; work++)
        REQUIRE(registration_at(work->to) != registration && registration_at(work->from) != registration, "it is being copied");
    pinned_bytes -= ((const struct range *)registration->bytes)->size;
    destroy(registration);
    return injected;
}

static unsigned memory_type(uint64_t address) {
    return is_device_address(address) ? DEVICE_MEMORY : registration_at(address) ? HOST_MEMORY : 0;
}

EXPORT int cuPointerGetAttributes(unsigned count, const int *attributes, unsigned **values, uint64_t address) {
    CALL();
    REQUIRE(count == 1 && attributes[0] == MEMORY_TYPE, "only the memory type is known");
    *values[0] = memory_type(address);
    return SUCCESS;
}

EXPORT int cuMemcpyAsync(uint64_t to, uint64_t from, size_t size, uint64_t stream) {
    CALL();
    REQUIRE(registration_at(to) == registration_at(to + size - 1) && registration_at(from) == registration_at(from + size - 1),
            "a copy runs past the end of pinned memory");
    enqueue(stream, (struct work){.to = to, .from = from, .size = size});
    if (memory_type(to) && memory_type(from)) return SUCCESS;
    pageable_bytes += size;
    run_pending(stream);
    return SUCCESS;
}

static int write_value(uint64_t stream, uint64_t to, uint64_t value, uint64_t bytes, unsigned flags) {
    REQUIRE(flags == 0 && to % bytes == 0 && memory_type(to), "a value is written to an aligned word that the GPU can reach");
    return enqueue(stream, (struct work){.to = to, .value = value, .value_bytes = bytes});
}

EXPORT int cuStreamWriteValue32_v2(uint64_t stream, uint64_t to, uint32_t value, unsigned flags) {
    CALL();
    return write_value(stream, to, value, 4, flags);
}

EXPORT int cuStreamWriteValue64_v2(uint64_t stream, uint64_t to, uint64_t value, unsigned flags) {
    CALL();
    return write_value(stream, to, value, 8, flags);
}

// For the tests, which call these while the driver is idle.

EXPORT uint64_t fake_pinned_bytes(void) { return pinned_bytes; }

// What has been copied to and from pageable memory so far.
EXPORT uint64_t fake_pageable_bytes(void) { return pageable_bytes; }
