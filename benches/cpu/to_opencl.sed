# Rewrites kernels in the language of HIP and CUDA as OpenCL C, so that both sides run one source.
1i\
#define INDEX(of) ((uint3)(of(0), of(1), of(2)))\
#define threadIdx INDEX(get_local_id)\
#define blockIdx INDEX(get_group_id)\
#define blockDim INDEX(get_local_size)\
#define gridDim INDEX(get_num_groups)\
#define size_t(value) ((size_t)(value))\
#define __shared__ local\
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)\
#define make_float4 (float4)\
#define atomicAdd atomic_add\
#define rsqrtf rsqrt\
// PoCL 3 has no sub-groups, so lanes exchange values through local memory.\
#define SHUFFLE(value, by) ({ uint own = threadIdx.x; exchange[own] = value; __syncthreads(); \\\
  uint found = exchange[own % 32 + (by) < 32 ? own + (by) : own]; __syncthreads(); found; })\
#define SHUFFLE_DOWN(value, distance) SHUFFLE(value, distance)\
#define SHUFFLE_UP(value, distance) SHUFFLE(value, -distance)
/^#(pragma once|include)/d
s/^constexpr int (.*);/enum { \1 };/
s/^__host__ __device__ inline/static inline/
/^__global__/ {
  s/^__global__/kernel/
  s/(const )?\w+\* /global &/g
  s/size_t /ulong /g
  s/\{$/{ local uint exchange[BLOCK];/
}
