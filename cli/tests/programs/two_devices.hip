// Runs the scenarios that are named, on devices 0 and 1.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>

#include "check.h"

constexpr unsigned BLOCK = 64, THREADS = 4 * BLOCK, ROUNDS = 3;

// In each round, every thread adds one to what the thread half a multi-grid away has stored.
__global__ void pass_around(unsigned *words) {
    auto group = cooperative_groups::this_multi_grid();
    unsigned rank = group.thread_rank(), value = rank;
    for (unsigned round = 0; round < ROUNDS; round++) {
        words[rank] = value;
        group.sync();
        value = words[(rank + group.size() / 2) % group.size()] + 1;
        group.sync();
    }
    words[rank] = value;
}

__global__ void store(unsigned *word) { *word = 1; }

static unsigned *words;
static hipStream_t streams[2];

static void multi_grid() {
    void *arguments[] = {&words};
    hipLaunchParams list[2];
    for (int device : {0, 1}) list[device] = {(void *)pass_around, 2, BLOCK, arguments, 0, streams[device]};
    OK(hipLaunchCooperativeKernelMultiDevice(list, 2, 0));
    std::vector<unsigned> result(THREADS);
    OK(hipMemcpy(result.data(), words, 4 * THREADS, hipMemcpyDeviceToHost));
    for (unsigned rank = 0; rank < THREADS; rank++) EQUAL(result[rank], (rank + THREADS / 2) % THREADS + ROUNDS);
}

// Device 1 stores, the host waits for one device, and device 0 stores.
static void store_twice(int awaited) {
    store<<<1, 1, 0, streams[1]>>>(words);
    OK(hipSetDevice(awaited));
    OK(hipDeviceSynchronize());
    OK(hipSetDevice(0));
    store<<<1, 1, 0, streams[0]>>>(words);
    for (hipStream_t stream : streams) OK(hipStreamSynchronize(stream));
}

// What device 1's pool lends is no leak once that device is reset, whichever device was current.
static void reset_lender() {
    void *lent;
    OK(hipSetDevice(0));
    OK(hipMallocAsync(&lent, 100, streams[1]));
    OK(hipSetDevice(1));
    OK(hipDeviceReset());
    OK(hipStreamCreate(&streams[1]));
}

int main(int count, char **names) {
    OK(hipMalloc(&words, 4 * THREADS));
    for (int device : {0, 1}) {
        OK(hipSetDevice(device));
        OK(hipStreamCreate(&streams[device]));
    }
    for (std::string name : std::vector(names + 1, names + count)) {
        OK(hipSetDevice(1));
        if (name == "enable") OK(hipDeviceEnablePeerAccess(0, 0));
        else if (name == "multi_grid") multi_grid();
        else if (name == "ordered" || name == "racing") store_twice(name == "ordered");
        else if (name == "reset_lender") reset_lender();
        else CHECK_MSG(false, "no scenario is called %s", name.c_str());
    }
    for (hipStream_t stream : streams) OK(hipStreamDestroy(stream));
    OK(hipFree(words));
}
