// The fake libcuda's virtual memory. Physical memory is a shared file, so that mappings alias and processes can
// exchange it. A reservation's bytes are a range of the host's addresses, which callers never learn.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cuda.h"

enum { GRANULARITY = 2 << 20, NOT_SUPPORTED = 801, READ = 1, READ_WRITE = 3 };

struct location {
    int kind, id;
};
struct prop {
    int kind, handle_types;
    struct location location;
    uint64_t reserved[2];
};
struct access {
    struct location location;
    int flags;
};

// The contents of the three kinds of object.
struct reservation {
    uint64_t start, size;
    unsigned char *view;
};
struct physical {
    int descriptor;
    bool is_shareable;
    uint64_t size;
};
struct mapping {
    uint64_t start, size;
    int access[MAX_DEVICES];
};

// Both a reservation and a mapping begin with their range.
static struct object *overlapping(enum kind kind, uint64_t start, uint64_t size) {
    for (struct object *object = newest_object(); object; object = object->next) {
        const uint64_t *range = (const uint64_t *)object->bytes;
        if (object->kind == kind && start < range[0] + range[1] && range[0] < start + size) return object;
    }
    return NULL;
}

static unsigned char *view_of(uint64_t start, uint64_t size) {
    struct object *object = overlapping(RESERVATION, start, 1);
    const struct reservation *reserved = object ? (void *)object->bytes : NULL;
    REQUIRE(reserved && start + size <= reserved->start + reserved->size, "the range is not within one reservation");
    return reserved->view + (start - reserved->start);
}

static struct object *whole_mapping(uint64_t start, uint64_t size) {
    struct object *object = overlapping(MAPPING, start, 1);
    const struct mapping *mapping = object ? (void *)object->bytes : NULL;
    REQUIRE(mapping && mapping->start == start && mapping->size == size, "the range is not one whole mapping");
    return object;
}

void *reach_mapped(int device, uint64_t address, uint64_t size) {
    if (!overlapping(RESERVATION, address, 1)) return NULL;
    for (uint64_t at = address; at < address + size;) {
        struct object *object = overlapping(MAPPING, at, 1);
        REQUIRE(object, "nothing is mapped at %#llx", (unsigned long long)at);
        const struct mapping *mapping = (void *)object->bytes;
        REQUIRE(mapping->access[device] || mapping->access[object->device], "no access has been set");
        at = mapping->start + mapping->size;
    }
    return view_of(address, size);
}

static void check_prop(const struct prop *prop) {
    REQUIRE(prop->kind == 1 && (unsigned)prop->handle_types <= 1 && prop->location.kind == 1, "not pinned device memory");
    REQUIRE(!prop->reserved[0] && !prop->reserved[1], "the reserved fields are not zero");
    device_target(prop->location.id);
}

EXPORT int cuMemGetAllocationGranularity(size_t *granularity, const struct prop *prop, int option) {
    CALL();
    check_prop(prop);
    REQUIRE(option == 0 || option == 1, "unknown option");
    *granularity = GRANULARITY;
    return SUCCESS;
}

EXPORT int cuMemAddressReserve(uint64_t *address, size_t size, size_t alignment, uint64_t hint, uint64_t flags) {
    static uint64_t next = 3ull << 59;
    CALL();
    REQUIRE(size && (size | hint) % GRANULARITY == 0 && !(alignment & (alignment - 1)) && !flags, "bad arguments");
    unsigned char *view = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (view == MAP_FAILED) return OUT_OF_MEMORY;
    if (alignment) next = (next + alignment - 1) / alignment * alignment;
    *(struct reservation *)create(RESERVATION, current(), sizeof(struct reservation))->bytes =
        (struct reservation){*address = next, size, view};
    next += size + GRANULARITY;
    return SUCCESS;
}

EXPORT int cuMemAddressFree(uint64_t address, size_t size) {
    RELEASING_CALL();
    unsigned char *view = view_of(address, size);
    struct object *object = overlapping(RESERVATION, address, 1);
    REQUIRE(((struct reservation *)object->bytes)->size == size, "the range is not a whole reservation");
    REQUIRE(!overlapping(MAPPING, address, size), "some of the range is still mapped");
    munmap(view, size);
    destroy(object);
    return injected;
}

static uint64_t new_physical(int device, struct physical contents) {
    struct object *object = create(PHYSICAL, device, sizeof contents);
    *(struct physical *)object->bytes = contents;
    return object->handle;
}

static struct physical *physical(uint64_t handle) { return (struct physical *)find(PHYSICAL, handle)->bytes; }

EXPORT int cuMemCreate(uint64_t *handle, size_t size, const struct prop *prop, uint64_t flags) {
    CALL();
    check_prop(prop);
    REQUIRE(size && size % GRANULARITY == 0 && !flags, "bad arguments");
    if (size > free_memory(prop->location.id)) return OUT_OF_MEMORY;
    int descriptor = memfd_create("fake-gpu", MFD_CLOEXEC);
    REQUIRE(descriptor >= 0 && ftruncate(descriptor, size) == 0, "cannot create a file");
    *handle = new_physical(prop->location.id, (struct physical){descriptor, prop->handle_types, size});
    return SUCCESS;
}

EXPORT int cuMemRelease(uint64_t handle) {
    RELEASING_CALL();
    close(physical(handle)->descriptor);
    destroy(find(PHYSICAL, handle));
    return injected;
}

EXPORT int cuMemExportToShareableHandle(int *descriptor, uint64_t handle, int type, uint64_t flags) {
    CALL();
    REQUIRE(type == 1 && !flags && physical(handle)->is_shareable, "the memory cannot be exported as that");
    *descriptor = fcntl(physical(handle)->descriptor, F_DUPFD_CLOEXEC, 0);
    return SUCCESS;
}

EXPORT int cuMemImportFromShareableHandle(uint64_t *handle, uintptr_t descriptor, int type) {
    CALL();
    REQUIRE(type == 1 && descriptor <= INT32_MAX, "a descriptor is passed by value");
    struct stat file;
    if (fcntl(descriptor, F_GET_SEALS) < 0 || fstat(descriptor, &file) < 0 || !file.st_size) return UNKNOWN;
    *handle = new_physical(current(), (struct physical){fcntl(descriptor, F_DUPFD_CLOEXEC, 0), true, file.st_size});
    return SUCCESS;
}

EXPORT int cuMemMap(uint64_t address, size_t size, size_t offset, uint64_t handle, uint64_t flags) {
    CALL();
    REQUIRE(size && (address | size) % GRANULARITY == 0 && !offset && !flags, "bad arguments");
    REQUIRE(!overlapping(MAPPING, address, size), "some of the range is mapped already");
    if (size != physical(handle)->size) return size < physical(handle)->size ? NOT_SUPPORTED : INVALID_VALUE;
    void *view = view_of(address, size);
    REQUIRE(mmap(view, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical(handle)->descriptor, 0) == view,
            "cannot map a file");
    *(struct mapping *)create(MAPPING, find(PHYSICAL, handle)->device, sizeof(struct mapping))->bytes =
        (struct mapping){address, size, {0}};
    return SUCCESS;
}

// It does not wait, so a copy that has yet to run finds nothing there.
EXPORT int cuMemUnmap(uint64_t address, size_t size) {
    RELEASING_CALL();
    destroy(whole_mapping(address, size));
    mmap(view_of(address, size), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    return injected;
}

EXPORT int cuMemSetAccess(uint64_t address, size_t size, const struct access *wanted, size_t count) {
    CALL();
    struct mapping *mapping = (void *)whole_mapping(address, size)->bytes;
    for (const struct access *it = wanted; it < wanted + count; it++) {
        REQUIRE(it->location.kind == 1 && (!it->flags || it->flags == READ || it->flags == READ_WRITE), "bad access");
        device_target(it->location.id);
        mapping->access[it->location.id] = it->flags;
    }
    return SUCCESS;
}
