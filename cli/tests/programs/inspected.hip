#include <hip/hip_runtime.h>

__device__ int table[6];

template <class T> __global__ __launch_bounds__(128) void scale(T *data, T factor) {
    __shared__ T tile[128];
    tile[threadIdx.x] = data[table[1]];
    __syncthreads();
    data[threadIdx.x] = tile[threadIdx.x ^ 1] * factor;
}

__global__ void sample() {
#ifdef __gfx1030__
    asm volatile("image_load v0, v0, s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_1D" ::: "v0");
#endif
}

int main() { scale<<<1, 128>>>((float *)nullptr, 2.0f); }
