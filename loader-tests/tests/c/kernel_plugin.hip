// A plugin as hipcc builds one: sound, except that it links the runtime.

#include <hip/hip_runtime.h>

__global__ static void count(int *total) { atomicAdd(total, 1); }

extern "C" int work() {
    int *total, seen = 0;
    if (hipMalloc(&total, sizeof seen) != hipSuccess) return 0;
    if (hipMemset(total, 0, sizeof seen) == hipSuccess) count<<<2, 50>>>(total);
    bool copied = hipMemcpy(&seen, total, sizeof seen, hipMemcpyDeviceToHost) == hipSuccess;
    return hipFree(total) == hipSuccess && copied && seen == 100;
}
