// The fake libcuda's compiler, and the kernels that lazyhip translates. The "machine code" is the PTX behind ELF's
// magic number. A launch computes nothing: it is remembered, and takes a millisecond of the device's clock for each
// block on x.
//
//   FAKE_REGISTERS    what a kernel uses unless its PTX sets a lower limit, by default 32
//   FAKE_COMPILE_MS   how long a compilation takes

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda.h"

static struct { char *ptx; struct translated_launch launch; } latest;
static _Atomic unsigned linked, linking, most_at_once;

static int number_in(const char *variable, int otherwise) { return getenv(variable) ? atoi(getenv(variable)) : otherwise; }

static const char *ptx_of(uint64_t function) { return (const char *)find_on(current(), FUNCTION, function)->owner->bytes; }

// The real compiler holds no lock that another call needs.
static int begin_linking(uint64_t linker, const char *ptx, size_t size) {
    CALL();
    struct object *owner = find_on(current(), LINKER, linker);
    REQUIRE(size > 0 && strlen(ptx) == size - 1 && strstr(ptx, ".version"), "not terminated PTX");
    free(owner->bytes);
    owner->size = asprintf((char **)&owner->bytes, "\177ELF%s", ptx) + 1;
    if (++linking > most_at_once) most_at_once = linking;
    return SUCCESS;
}

EXPORT int cuLinkAddData_v2(uint64_t linker, int kind, const char *ptx, size_t size, const char *name, unsigned count,
                            void *options, void *values) {
    REQUIRE(kind == 1 && name && !count && !options && !values, "only plain PTX is known");
    int status = begin_linking(linker, ptx, size);
    if (status) return status;
    usleep(1000 * number_in("FAKE_COMPILE_MS", 0));
    compile();
    linked++;
    linking--;
    return SUCCESS;
}

EXPORT int cuLinkComplete(uint64_t linker, const void **binary, size_t *size) {
    CALL();
    const struct object *owner = find_on(current(), LINKER, linker);
    *binary = owner->bytes, *size = owner->size;
    return SUCCESS;
}

int translated_registers(uint64_t function) {
    const char *limit = strstr(ptx_of(function), ".maxnreg");
    int wanted = number_in("FAKE_REGISTERS", 32), allowed = limit ? atoi(limit + strlen(".maxnreg")) : wanted;
    return wanted < allowed ? wanted : allowed;
}

int translated_max_threads(uint64_t function) {
    int threads = REGISTERS_PER_MULTIPROCESSOR / translated_registers(function) / 32 * 32;
    return threads < 1024 ? threads : 1024;
}

int translated_resident_blocks(uint64_t function, int threads) {
    int by_registers = REGISTERS_PER_MULTIPROCESSOR / translated_registers(function) / threads;
    return by_registers < THREADS_PER_MULTIPROCESSOR / threads ? by_registers : THREADS_PER_MULTIPROCESSOR / threads;
}

size_t translated_parameter_bytes(uint64_t function) { return atoi(strstr(ptx_of(function), "parameters[") + strlen("parameters[")); }

void run_translated(const struct translated_launch *launch) {
    free(latest.ptx);
    latest.ptx = strdup(ptx_of(launch->function));
    latest.launch = *launch;
    device_milliseconds += launch->shape.grid[0];
}

int launch_translated(uint64_t function, uint64_t stream, struct shape shape, const void *parameters) {
    int threads = shape.block[0] * shape.block[1] * shape.block[2];
    REQUIRE(threads <= translated_max_threads(function), "the block needs more registers than there are");
    REQUIRE(!shape.cooperative || (int)shape.grid[0] <= MULTIPROCESSORS * translated_resident_blocks(function, threads),
            "more cooperative blocks than fit");
    struct node node = {.kind = LAUNCH_NODE, .launch = {function, shape, {0}}};
    REQUIRE(translated_parameter_bytes(function) <= sizeof node.launch.parameters, "too many parameters for the fake");
    memcpy(node.launch.parameters, parameters, translated_parameter_bytes(function));
    return submit(stream, &node);
}

// For the tests.

EXPORT unsigned fake_linked(void) { return linked; }
EXPORT unsigned fake_most_linked_at_once(void) { return most_at_once; }
EXPORT const char *fake_latest_ptx(void) { return latest.ptx; }
EXPORT const void *fake_latest_parameters(void) { return latest.launch.parameters; }
EXPORT void *fake_device_bytes(uint64_t address, uint64_t size) { return reach(ANY_DEVICE, address, size); }
