// Runs one scenario on two GPUs of the fake NVIDIA driver, which ends the process if a rule of CUDA's is broken.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>

#include "kernels.h"

enum { DEFAULT_KIND = 4, INVALID_DEVICE = 101, WORDS = 8, BYTES = 4 * WORDS };

static struct image image;
static handle streams[2], functions[2];
static char *buffers[2];

// The driver's own account of whether the first GPU has access to the second.
static bool *has_access(void) {
    return ((bool *(*)(int, int))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "fake_peer_access"))(0, 1);
}

// Gives each word its index, by a kernel of this device.
static void count_up(int device, handle words) {
    uint64_t vectors = WORDS / 4;
    void *arguments[] = {&words, &vectors};
    OK(hipModuleLaunchKernel(functions[device], 1, 1, 1, 256, 1, 1, 0, streams[device], arguments, NULL));
}

static unsigned last_word(int device, handle words) {
    unsigned word;
    OK(hipMemcpyAsync(&word, (char *)words + BYTES - 4, 4, TO_HOST, streams[device]));
    return word;
}

static void own_access(void) {
    OK(hipDeviceEnablePeerAccess(1, 0));
    count_up(0, buffers[1]);
    CHECK(*has_access() && last_word(0, buffers[1]) == WORDS - 1);
    OK(hipDeviceDisablePeerAccess(1));
    CHECK(!*has_access());

    // What the pool needs outlasts the program's own access.
    handle pool, lent;
    OK(hipDeviceGetDefaultMemPool(&pool, 1));
    OK(hipMemPoolSetAccess(pool, (int[]){1, 0, 3}, 1));
    OK(hipMallocAsync(&lent, BYTES, streams[1]));
    OK(hipDeviceEnablePeerAccess(1, 0));
    OK(hipDeviceDisablePeerAccess(1));
    count_up(0, lent);
    CHECK(last_word(0, lent) == WORDS - 1);
}

// The host's own CUDA code has enabled access, and keeps it.
static void hosts_access(void) {
    *has_access() = true;
    OK(hipDeviceEnablePeerAccess(1, 0));
    OK(hipDeviceDisablePeerAccess(1));
    CHECK(*has_access());
}

// The GPUs have no link. The fake runs a copy only when something waits for it.
static void copies(void) {
    int can = -1;
    OK(hipDeviceCanAccessPeer(&can, 0, 1));
    CHECK(can == 0 && hipDeviceEnablePeerAccess(1, 0) == INVALID_DEVICE);
    handle sent;
    OK(hipEventCreate(&sent));
    count_up(0, buffers[0]);
    OK(hipMemcpyPeerAsync(buffers[1], 1, buffers[0], 0, BYTES, streams[0]));
    OK(hipEventRecord(sent, streams[0]));
    OK(hipStreamWaitEvent(streams[1], sent, 0));
    CHECK(last_word(1, buffers[1]) == WORDS - 1);

    handle targets[] = {buffers[1] + BYTES - 4}, sources[] = {buffers[0] + 8};
    OK(hipMemcpyBatchAsync(targets, sources, (size_t[]){4}, 1, NULL, NULL, 0, NULL, streams[0]));
    CHECK(last_word(0, buffers[1]) == 2);
    // A fill of the other GPU's memory follows the stream's copy.
    OK(hipMemcpyAsync(buffers[1], buffers[0], BYTES, DEFAULT_KIND, streams[0]));
    OK(hipMemsetAsync(buffers[1], 1, BYTES, streams[0]));
    CHECK(last_word(0, buffers[1]) == 0x01010101);
}

int main(int count, char **words) {
    CHECK(count == 2);
    read_image(&image, COUNT_UP);
    for (int device = 1; device >= 0; device--) {
        handle module;
        OK(hipSetDevice(device));
        OK(hipStreamCreateWithFlags(&streams[device], 1));
        OK(hipMalloc((handle *)&buffers[device], BYTES));
        OK(hipModuleLoadData(&module, image.code));
        OK(hipModuleGetFunction(&functions[device], module, COUNT_UP));
    }
    if (!strcmp(words[1], "own_access")) own_access();
    else if (!strcmp(words[1], "hosts_access")) hosts_access();
    else copies();
}
