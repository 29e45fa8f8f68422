// Barriers.

PLANTED(barrier, barrier_for_some_waves) {
  m.zeros[i] = t;
  if (!BUG || t < 64) __syncthreads();  // here
  m.out[i] = t;
  __syncthreads();  // here
}

PLANTED(barrier, barrier_for_some_lanes) {
  m.zeros[i] = t;
  if (!BUG || t % 32 < 16) __syncthreads();  // here
  m.out[i] = t;
  __syncthreads();  // here
}

PLANTED(barrier, barrier_in_uneven_loop) {
  for (int at = BUG ? t : 0; at < m.in[192]; at += THREADS) {
    m.zeros[i] += at;
    __syncthreads();  // here
  }
  m.out[i] = t;
  __syncthreads();  // here
}

CLEAN(barrier, return_before_barrier) {
  __shared__ int own[THREADS];
  if (t >= m.in[80]) return;
  own[t] = t;
  __syncthreads();
  m.out[i] = own[79 - t];
  __syncthreads();
}

// Waits, which only AMD's machine code has. Each statement holds its load and its use, so that no compiler adds a wait.

#ifndef __NVCC__
#if !defined(__HIP_DEVICE_COMPILE__)
#define ASSEMBLY(...)
#else
#define ASSEMBLY asm volatile
#endif
#if defined(__GFX12__)
#define WAIT(old, new, count) "s_wait_" #new "cnt %" #count "\n"
#else
#define WAIT(old, new, count) "s_waitcnt " #old "cnt(%" #count ")\n"
#endif

PLANTED(wait, use_second_load_early) {
  int first = 0, second = 0;
  ASSEMBLY("global_load_dword %0, %2, off\n global_load_dword %1, %2, off\n" WAIT(vm, load, 3)  // here
           "v_xor_b32 %0, 1, %0\n" WAIT(vm, load, 4) "v_xor_b32 %1, 1, %1\n" WAIT(vm, load, 5)
           : "=&v"(first), "=&v"(second) : "v"(m.in + i), "n"(1), "n"(int(BUG)), "n"(0));
  m.out[i] = first + second;
}

PLANTED(wait, use_permutation_early) {
  int value = 0;
  ASSEMBLY("ds_bpermute_b32 %0, %1, %1\n" WAIT(lgkm, ds, 2) "v_xor_b32 %0, 1, %0\n" WAIT(lgkm, ds, 3)  // here
           : "=&v"(value) : "v"(t), "n"(int(BUG)), "n"(0));
  m.out[i] = value;
}

// Scalar loads return in any order, so only a wait for all of them says anything about the first.
PLANTED(wait, use_scalar_early) {
  int first = 0, second = 0, copy = 0;
  ASSEMBLY("s_load_dword %0, %3, 0\n s_load_dword %1, %3, 4\n" WAIT(lgkm, km, 4)  // here
           "v_mov_b32 %2, %0\n" WAIT(lgkm, km, 5)
           : "=&s"(first), "=&s"(second), "=v"(copy) : "s"(__builtin_amdgcn_kernarg_segment_ptr()), "n"(int(BUG)), "n"(0));
  m.out[i] = copy;
}
#endif
