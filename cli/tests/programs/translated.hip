// Scenarios for translated kernels, on the fake CUDA driver. See loader-tests/fakes/cuda_translated.c.

#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <unistd.h>

#include <cstring>
#include <map>
#include <set>

#include "check.h"

template <class Result, class... Arguments> Result ask_driver(const char *name, Arguments... arguments) {
    return ((Result (*)(Arguments...))dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(arguments...);
}

static unsigned *words;

extern "C" __global__ void one(unsigned *out) { out[threadIdx.x] = 1; }
extern "C" __global__ void two(unsigned *out) { out[threadIdx.x] = 2; }

extern "C" __global__ void aligned(uint4 *out) { out[threadIdx.x] = {1, 2, 3, 4}; }

// Only a launch's bounds prove that its accesses lie within the tile.
extern "C" __global__ void tiled(unsigned *out) {
    __shared__ unsigned tile[128];
    tile[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x ^ 1];
}

// Of so many KiB of code, most of which translates to nothing.
#define LARGE(name, kibibytes, lines)                                                                  \
    extern "C" __global__ void name(unsigned *out) {                                                   \
        asm volatile(".rept " #kibibytes " * 256\ns_nop 0\n.endr");                                    \
        _Pragma("unroll") for (unsigned line = 0; line < lines; line++) out[line * threadIdx.x] = line; \
    }
LARGE(large, 40, 64)
LARGE(sibling, 12, 4)
LARGE(larger, 48, 4)

// Where the hidden pointer to the grid's description lies, counted in pointers from the hidden arguments' start.
constexpr int GRID_POINTER = 11;
enum { COUNTER = 8, BLOCKS = 10 };

extern "C" __global__ void arrive(unsigned *) {
    atomicAdd(((unsigned *const *)(uint64_t)__builtin_amdgcn_implicitarg_ptr())[GRID_POINTER] + COUNTER, 1);
}

static hipStream_t new_stream() {
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    return stream;
}

template <class Work> hipGraphExec_t captured(Work work) {
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    work(stream);
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    OK(hipGraphDestroy(graph));
    OK(hipStreamDestroy(stream));
    return executable;
}

static void graph() {
    hipGraphExec_t executable = captured([](hipStream_t stream) {
        one<<<3, 32, 0, stream>>>(words);
        two<<<5, 64, 0, stream>>>(words);
        OK(hipMemsetD32Async(words, 0, 1, stream));
        one<<<7, 32, 0, stream>>>(words);
    });
    for (int launch = 0; launch < 2; launch++) OK(hipGraphLaunch(executable, nullptr));
    OK(hipDeviceSynchronize());
}

static void launch_cooperatively(unsigned blocks, hipStream_t stream) {
    void *arguments[] = {&words};
    OK(hipLaunchCooperativeKernel((const void *)arrive, blocks, 64, arguments, 0, stream));
}

// Checks the latest launch's description, leaves an arrival in it, and gives its address.
static uint64_t latest_description(unsigned blocks) {
    uint64_t address = ask_driver<const uint64_t *>("fake_latest_parameters")[1 + GRID_POINTER];
    unsigned *description = ask_driver<unsigned *>("fake_device_bytes", address, uint64_t(48));
    EQUAL(description[BLOCKS], blocks);
    EQUAL(description[COUNTER]++, 0u);
    return address;
}

static void grid_descriptions() {
    hipStream_t streams[] = {new_stream(), new_stream()};
    auto node = [](hipStream_t stream) { launch_cooperatively(2, stream); };
    hipGraphExec_t graphs[] = {captured(node), captured(node)};
    std::set<uint64_t> addresses;
    for (unsigned blocks : {2, 2, 3, 4, 2}) {
        for (hipStream_t stream : streams) launch_cooperatively(blocks, stream), addresses.insert(latest_description(blocks));
        for (hipGraphExec_t graph : graphs) OK(hipGraphLaunch(graph, streams[0])), addresses.insert(latest_description(2));
    }
    EQUAL(addresses.size(), 4u);
    for (int round = 0; round < 300; round++) {
        hipGraphExec_t graph = captured(node);
        OK(hipGraphLaunch(graph, streams[0]));
        addresses.insert(latest_description(2));
        OK(hipGraphExecDestroy(graph));
    }
    EQUAL(addresses.size(), 5u);
}

// The second of two grids is told its place, and a barrier that is cleared for each launch.
static void multi_grid() {
    void *arguments[] = {&words};
    hipLaunchParams list[2];
    for (int device : {0, 1}) {
        OK(hipSetDevice(device));
        list[device] = {(void *)arrive, 2 + device, 64, arguments, 0, new_stream()};
    }
    struct Place {
        uint64_t barrier;
        unsigned index, grids;
        uint64_t earlier_threads, all_threads;
    };
    std::set<uint64_t> barriers;
    for (int round = 0; round < 3; round++) {
        OK(hipLaunchCooperativeKernelMultiDevice(list, 2, 0));
        Place place = *ask_driver<Place *>("fake_device_bytes", latest_description(3), sizeof(Place));
        CHECK(place.index == 1 && place.grids == 2 && place.earlier_threads == 128 && place.all_threads == 320);
        EQUAL(++*ask_driver<uint64_t *>("fake_device_bytes", place.barrier, uint64_t(8)), 1u);
        barriers.insert(place.barrier);
    }
    EQUAL(barriers.size(), 1u);
}

static unsigned compiled() { return ask_driver<unsigned>("fake_linked"); }
static bool latest_has(const char *text) { return strstr(ask_driver<const char *>("fake_latest_ptx"), text); }
static bool latest_checks_bounds() { return latest_has("%dynamic_smem_size"); }

static void nothing_is_compiled_twice() {
    aligned<<<1, 32>>>((uint4 *)(words + 1));
    EQUAL(compiled(), 1u);
    aligned<<<1, 32>>>((uint4 *)words);
    EQUAL(compiled(), 2u);
    large<<<1, 1024>>>(words);
    CHECK(latest_has(".maxnreg 64"));
    EQUAL(compiled(), 3u);
}

static void siblings() {
    large<<<1, 1024>>>(words);
    EQUAL(compiled(), 2u);
    EQUAL(ask_driver<unsigned>("fake_most_linked_at_once"), 2u);
    sibling<<<1, 64>>>(words);
    EQUAL(compiled(), 2u);
}

static void parallel_graph() {
    graph();
    EQUAL(compiled(), 2u);
    EQUAL(ask_driver<unsigned>("fake_most_linked_at_once"), 2u);
}

static void precompiled() {
    one<<<1, 64>>>(words);
    large<<<1, 1024>>>(words);
    larger<<<1, 64>>>(words);
    for (int launch = 0; launch < 10; launch++) tiled<<<1, 128>>>(words);
    CHECK(latest_checks_bounds());
    EQUAL(compiled(), 0u);
}

static void stand_in_is_replaced() {
    for (precompiled(); latest_checks_bounds(); usleep(1000)) tiled<<<1, 128>>>(words);
    EQUAL(compiled(), 1u);
    tiled<<<1, 256>>>(words);
    CHECK(latest_checks_bounds());
}

static void graph_takes_no_stand_in() {
    precompiled();
    OK(hipGraphLaunch(captured([](hipStream_t stream) { tiled<<<1, 128, 0, stream>>>(words); }), nullptr));
    CHECK(!latest_checks_bounds());
}

static void occupancy() {
    int blocks;
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, one, 256, 0));
    EQUAL(blocks, 2048 / 256);
}

static void tall_grid() {
    one<<<dim3(1, 65536), 32>>>(words);
    OK(hipGetLastError());
    one<<<dim3(1, 65537), 32>>>(words);
    puts(hipGetErrorName(hipGetLastError()));
}

int main(int count, char **names) {
    const std::map<std::string, void (*)()> scenarios = {
#define SCENARIO(name) {#name, name}
        SCENARIO(graph),       SCENARIO(graph_takes_no_stand_in),   SCENARIO(grid_descriptions), SCENARIO(occupancy),
        SCENARIO(precompiled), SCENARIO(nothing_is_compiled_twice), SCENARIO(parallel_graph),    SCENARIO(siblings),
        SCENARIO(tall_grid),   SCENARIO(stand_in_is_replaced),      SCENARIO(multi_grid),
    };
    OK(hipMalloc(&words, 1 << 16));
    for (int index = 1; index < count; index++) scenarios.at(names[index])();
    OK(hipGetLastError());
}
