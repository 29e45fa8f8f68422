// The fake libcuda's handles for other processes. Opened memory is a copy of what there was at the export, and an
// opened event is never reached until it is recorded.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda.h"

struct handle {
    uint64_t kind, process, descriptor, size, unused[3], check;
};
enum { CHECK = 0x600d };

static void check(struct handle handle, enum kind kind) {
    REQUIRE(handle.check == CHECK && handle.kind == kind, "the driver did not make the handle, or not for that");
    REQUIRE(handle.process != (uint64_t)getpid(), "a process opens its own handle");
}

EXPORT int cuIpcGetMemHandle(struct handle *handle, uint64_t address) {
    CALL();
    const struct object *memory = find_on(current(), MEMORY, address);
    int copy = memfd_create("fake-export", MFD_CLOEXEC);
    REQUIRE(write(copy, memory->bytes, memory->size) == (ssize_t)memory->size, "cannot write a file");
    *handle = (struct handle){MEMORY, getpid(), copy, memory->size, {0}, CHECK};
    return SUCCESS;
}

EXPORT int cuIpcOpenMemHandle_v2(uint64_t *address, struct handle handle, unsigned flags) {
    CALL();
    check(handle, MEMORY);
    REQUIRE(flags == 1, "peer access must be lazy");
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)handle.process, (int)handle.descriptor);
    struct object *memory = create(MEMORY, current(), handle.size);
    int copy = open(path, O_RDONLY);
    REQUIRE(read(copy, memory->bytes, handle.size) == (ssize_t)handle.size, "the exporter has ended");
    close(copy);
    memory->is_interprocess = true;
    *address = memory->handle;
    return SUCCESS;
}

EXPORT int cuIpcCloseMemHandle(uint64_t address) {
    RELEASING_CALL();
    struct object *memory = find_on(current(), MEMORY, address);
    REQUIRE(memory->is_interprocess, "the memory was not opened");
    destroy(memory);
    return injected;
}

EXPORT int cuIpcGetEventHandle(struct handle *handle, uint64_t event) {
    CALL();
    REQUIRE(find_on(current(), EVENT, event)->is_interprocess, "the event is not interprocess");
    *handle = (struct handle){EVENT, getpid(), 0, 0, {0}, CHECK};
    return SUCCESS;
}

EXPORT int cuIpcOpenEventHandle(uint64_t *event, struct handle handle) {
    CALL();
    check(handle, EVENT);
    *event = create_foreign_event();
    return SUCCESS;
}
