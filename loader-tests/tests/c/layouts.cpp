// Compares the fakes' LAYOUT with the hipDeviceProp_t of a real header.

#include <hip/hip_runtime_api.h>

#include <cstring>

#include "../../fakes/hip_layouts.h"

int main() {
    const layout real = {
        sizeof(hipDeviceProp_t),
        offsetof(hipDeviceProp_t, totalGlobalMem),
        offsetof(hipDeviceProp_t, warpSize),
        offsetof(hipDeviceProp_t, maxThreadsPerBlock),
        offsetof(hipDeviceProp_t, multiProcessorCount),
        offsetof(hipDeviceProp_t, gcnArchName),
        offsetof(hipDeviceProp_t, cooperativeLaunch),
    };
    return std::memcmp(&real, &LAYOUT, sizeof real) != 0;
}
