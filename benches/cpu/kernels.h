// What the CPU comparison runs besides the everyday kernels.
#pragma once

#include "../kernels/kernels.h"

__global__ void grid_stride_add(float* out, const float* a, const float* b, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = a[i] + b[i];
}

__global__ void set_flag(unsigned* flag, unsigned value) {
  *flag = value;
}
