// Scenarios for translated kernels, on the fake CUDA driver. See loader-tests/fakes/cuda_translated.c.

#include <dlfcn.h>
#include <hip/hip_runtime.h>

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

int main(int count, char **names) {
    const std::map<std::string, void (*)()> scenarios = {
        {"graph", graph},
        {"grid_descriptions", grid_descriptions},
    };
    OK(hipMalloc(&words, 1 << 16));
    for (int index = 1; index < count; index++) scenarios.at(names[index])();
    OK(hipGetLastError());
}
