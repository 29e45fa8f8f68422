// Kernels with a planted bug, each beside its corrected twin, in the language that HIP and CUDA share.
//
// PLANTED(kind, name) makes the kernels name_bug and name_clean. The first must get a finding of that kind on each line
// that ends in "here", and none on other lines. CLEAN(kind, name) makes only the second: it looks like a bug, but is none.
#pragma once

#ifdef __NVCC__
#include <cooperative_groups.h>
#define GRID_SYNC() cooperative_groups::this_grid().sync()
#define SHUFFLE_XOR(value, mask) __shfl_xor_sync(~0u, value, mask)
#else
#include <hip/hip_runtime.h>
// What cooperative groups call. The tests do not install their header.
extern "C" __device__ __attribute__((convergent)) void __ockl_grid_sync();
#define GRID_SYNC __ockl_grid_sync
#define SHUFFLE_XOR __shfl_xor
#endif

// Every launch has this shape.
constexpr int BLOCKS = 8, THREADS = 128, N = BLOCKS * THREADS;

// Each has N ints, unless it says otherwise.
struct Memory {
  int *out, *blank;      // Nothing has written these.
  int *in, *zeros;       // 0, 1, 2 and so on; and zeros.
  unsigned char* bytes;  // N - 1 bytes, all written.
  int* almost;           // All but the last byte is written.
  int* freed;
};

#ifndef ON_CASE
#define ON_CASE(kind, kernel)
#endif
#define BODY(name) template <bool BUG> __device__ __forceinline__ void name(Memory m, int t, int b, int i)
#define KERNEL(kind, name, twin, bug)                                                 \
  extern "C" __global__ void name##_##twin(Memory m) {                                \
    name<bug>(m, threadIdx.x, blockIdx.x, blockIdx.x * THREADS + threadIdx.x);        \
  }                                                                                   \
  ON_CASE(kind, name##_##twin)
#define PLANTED(kind, name) BODY(name); KERNEL(kind, name, bug, true) KERNEL(kind, name, clean, false) BODY(name)
#define CLEAN(kind, name) BODY(name); KERNEL(kind, name, clean, false) BODY(name)

#include "planted/memory.h"
#include "planted/races.h"
#include "planted/waiting.h"
