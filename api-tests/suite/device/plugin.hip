// A plugin with a kernel and a variable of its own.
#include "device.h"

DEVICE u32 calls = 100;

KERNEL void count_call(u32 *out) { *out = ++calls; }

#ifdef HOST_PASS
extern "C" hipError_t call_plugin(u32 *out) {
    count_call<<<1, 1>>>(out);
    return hipDeviceSynchronize();
}
#endif
