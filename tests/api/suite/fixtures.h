// The objects that most cases need, each made in one line.
#pragma once

#include <dlfcn.h>
#include <lazyhip.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "device/kernels.h"
#include "harness.h"

// The suite links to a plain libamdhip64, which lacks lazyhip's own functions.
#define OWN(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_DEFAULT, #function))

using Words = std::vector<u32>;
using Bytes = std::vector<unsigned char>;

template <class T = u32>
std::vector<T> counting(size_t count, T first = 1) {
    std::vector<T> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

template <class T>
std::vector<T> download(const T *device, size_t count) {
    std::vector<T> values(count);
    OK(hipMemcpy(values.data(), device, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
}

template <class T>
T *upload(const std::vector<T> &values) {
    T *device;
    OK(hipMalloc(&device, values.size() * sizeof(T)));
    OK(hipMemcpy(device, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
    return device;
}

inline u32 *device_word(u32 value = 0) { return upload(Words{value}); }

inline u32 value_of(const u32 *device) { return download(device, 1)[0]; }

// Zeroed host memory that kernels can reach.
inline u32 *pinned_words(size_t count = 1) {
    u32 *words;
    OK(hipHostMalloc(&words, count * sizeof(u32)));
    std::fill_n(words, count, 0);
    return words;
}

inline hipStream_t new_stream(unsigned flags = hipStreamDefault) {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, flags));
    return stream;
}

inline hipEvent_t new_event(unsigned flags = hipEventDefault) {
    hipEvent_t event;
    OK(hipEventCreateWithFlags(&event, flags));
    return event;
}

inline hipModule_t load_module(const char *file = "kernels.bundle") {
    hipModule_t module;
    OK(hipModuleLoad(&module, beside_suite(file).c_str()));
    return module;
}

inline hipFunction_t function_of(const char *name, hipModule_t module = load_module()) {
    hipFunction_t function;
    OK(hipModuleGetFunction(&function, module, name));
    return function;
}

inline hipError_t launch(hipFunction_t function, dim3 grid, dim3 block, void **arguments = nullptr,
                         void **extra = nullptr, unsigned shared = 0, hipStream_t stream = nullptr) {
    return hipModuleLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                                 arguments, extra);
}

// HIP 6 renumbered the types.
inline hipMemoryType numbered(hipMemoryType type) { return hipMemoryType(type - (abi_major() == 5)); }

inline int attribute(hipDeviceAttribute_t which) {
    int value;
    OK(hipDeviceGetAttribute(&value, which, 0));
    return value;
}

inline void append(u32 *word, u32 digit, hipStream_t stream) {
    append_digit<<<1, 1, 0, stream>>>(word, digit, 1);
}

// A host function that does the same with the digit 9.
inline void append_nine(void *word) { *static_cast<u32 *>(word) = *static_cast<u32 *>(word) * 10 + 9; }

// HIP 5.2 has only the older kind of callback.
template <void (*function)(void *)>
void call_in_order(hipStream_t stream, void *data) {
    auto callback = [](hipStream_t, hipError_t, void *data) { function(data); };
    OK(has("hipLaunchHostFunc") ? hipLaunchHostFunc(stream, function, data)
                                : hipStreamAddCallback(stream, callback, data, 0));
}

template <class Body>
void on_another_thread(Body body) {
    std::thread(body).join();
}

// Holds up a stream until it is opened, so that a case can show what waits and what does not without timing
// anything.
class Gate {
  public:
    explicit Gate(hipStream_t stream) {
        // A GPU may have to be idle to load a kernel, so those that run beside a gate are loaded first.
        hipFuncAttributes loaded;
        OK(hipFuncGetAttributes(&loaded, (void *)append_digit));
        OK(hipFuncGetAttributes(&loaded, (void *)raise_flag));
        (void)hipGetLastError();  // From HIP 7 on, an earlier call's error would still be there.
        wait_for_flag<<<1, 1, 0, stream>>>(flag);
        OK(hipGetLastError());
    }

    void open() { __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST); }

    // Gives work that should be waiting the time to show that it is not.
    static void linger() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

    // Checks that `call` does not return while the gate is shut.
    template <class Call>
    void blocks(Call call) {
        std::thread opener([this] { linger(), open(); });
        call();
        CHECK(__atomic_load_n(flag, __ATOMIC_SEQ_CST) == 1);
        opener.join();
    }

    u32 *const flag = pinned_words();
};

class Plugin {
  public:
    explicit Plugin(const char *file) : handle(dlopen(beside_suite(file).c_str(), RTLD_NOW)) {
        CHECK(handle);
    }
    ~Plugin() { dlclose(handle); }

    template <class Result, class... Arguments>
    Result call(const char *name, Arguments... arguments) {
        return reinterpret_cast<Result (*)(Arguments...)>(dlsym(handle, name))(arguments...);
    }

  private:
    void *handle;
};
