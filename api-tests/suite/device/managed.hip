// A plugin with a managed variable.
#include "device.h"

#ifdef __CUDA_ARCH__
// What HIP's compiler makes of a managed variable: a pointer that the runtime sets.
DEVICE u32 *total;
#define TOTAL (*total)
#else
__attribute__((managed)) u32 total = 40;
#define TOTAL total
#endif

KERNEL void double_total() { TOTAL *= 2; }

#ifdef HOST_PASS
extern "C" u32 *total_on_host() { return &total; }

extern "C" hipError_t double_on_device() {
    double_total<<<1, 1>>>();
    return hipDeviceSynchronize();
}
#endif
