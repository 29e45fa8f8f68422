// usage: planted [--fixed] [--status N] SCENARIO...
//
// PLANTED(kind, name) is a scenario with one mistake of that kind, which `fixed` mends. A comment at the end of a line
// names the events of the report that must point at it. A kernel's own event must point at a line marked `access`.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static bool fixed;

struct Scenario {
    const char *name;
    void (*body)();
    const Scenario *next;
    static inline const Scenario *first;
    Scenario(const char *name, void (*body)()) : name(name), body(body), next(first) { first = this; }
};

#define SCENARIO(name)                                  \
    static void name();                                 \
    static const Scenario name##_scenario(#name, name); \
    static void name()
#define PLANTED(kind, name) SCENARIO(name)

constexpr int COUNT = 256, BYTES = COUNT * sizeof(int);

__device__ __forceinline__ void put(int *cell, int value) {
    *cell = value;  // access
}

__global__ void produce(int *out) {
    put(&out[threadIdx.x], threadIdx.x);  // inlines put
}

__global__ void consume(const int *in, int *out) {
    int value = in[threadIdx.x];  // access
    out[threadIdx.x] = value + 1;  // access
}

__global__ void tally(int *total) {
    atomicAdd(total, 1);  // access
}

static int *device(int count = COUNT) {
    int *cells;
    OK(hipMalloc(&cells, count * sizeof(int)));
    return cells;
}

static int *zeroed() {
    int *cells = device();
    OK(hipMemset(cells, 0, BYTES));
    OK(hipDeviceSynchronize());
    return cells;
}

static int *pinned() {
    int *cells;
    OK(hipHostMalloc(&cells, BYTES));
    memset(cells, 0, BYTES);
    return cells;
}

static hipStream_t stream(unsigned flags = hipStreamNonBlocking) {
    hipStream_t made;
    OK(hipStreamCreateWithFlags(&made, flags));
    return made;
}

static hipEvent_t recorded(hipStream_t on) {
    hipEvent_t event;
    OK(hipEventCreate(&event));
    OK(hipEventRecord(event, on));
    return event;
}

static void order(hipStream_t earlier, hipStream_t later) { OK(hipStreamWaitEvent(later, recorded(earlier), 0)); }

// These decide which of two streams really runs first, in ways that promise nothing.
static void let_it_finish() { usleep(30'000); }
static void delay(hipStream_t stream) {
    OK(hipLaunchHostFunc(stream, [](void *) { let_it_finish(); }, nullptr));
}

#include "faults.h"
#include "memory.h"
#include "streams.h"

int main(int argc, char **argv) {
    int status = 0;
    for (char **argument = argv + 1; *argument; argument++) {
        if (!strcmp(*argument, "--fixed")) {
            fixed = true;
        } else if (!strcmp(*argument, "--status")) {
            status = atoi(*++argument);
        } else {
            const Scenario *scenario = Scenario::first;
            while (scenario && strcmp(scenario->name, *argument)) scenario = scenario->next;
            CHECK(scenario);
            scenario->body();
            OK(hipDeviceSynchronize());
        }
    }
    puts("ran on");
    return status;
}
