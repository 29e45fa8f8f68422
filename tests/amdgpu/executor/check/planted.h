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

// Every launch is cooperative, and has this shape.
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

// Out of bounds.

PLANTED(bounds, write_one_byte_past) {
  if (i < N - !BUG) m.bytes[i] = 1;  // here
}

PLANTED(bounds, read_one_byte_before) {
  m.out[i] = m.bytes[i / 2 - BUG];  // here
}

PLANTED(bounds, read_word_that_ends_one_byte_past) {
  if (i < N / 4 - !BUG) m.out[i] = reinterpret_cast<int*>(m.bytes)[i];  // here
}

PLANTED(bounds, read_past_in_all_threads) {
  m.out[i] = m.in[N - !BUG] + t;  // here
}

PLANTED(bounds, update_past) {
  atomicAdd(&m.zeros[i + BUG], 1);  // here
}

PLANTED(bounds, write_after_free) {
  (BUG ? m.freed : m.out)[i] = i;  // here
}

PLANTED(bounds, write_one_shared_byte_past) {
  __shared__ char own[THREADS];
  own[t] = 0;
  __syncthreads();
  own[t + (BUG ? m.in[1] : 0)] = t;  // here
  __syncthreads();
  m.out[i] = own[THREADS - 1 - t];
}

PLANTED(bounds, read_shared_past) {
  __shared__ int own[THREADS];
  own[t] = t;
  __syncthreads();
  int next = own[BUG ? t + m.in[1] : (t + 1) % THREADS];  // here
  m.out[i] = next;
}

// Memory that nothing has written.

PLANTED(unwritten, add_to_unwritten) {
  int old = (BUG ? m.blank : m.zeros)[i];  // here
  m.out[i] = old + t;
}

PLANTED(unwritten, copy_unwritten) {
  int value = (BUG ? m.blank : m.in)[i];  // here
  m.out[i] = value;
}

PLANTED(unwritten, widen_one_unwritten_byte) {
  int value = reinterpret_cast<unsigned char*>(m.almost)[4 * i + 2 + BUG];  // here
  m.out[i] = value;
}

PLANTED(unwritten, multiply_one_unwritten_byte) {
  int value = m.almost[i];  // here
  m.out[i] = 3 * (BUG ? value : value & 0xffffff);
}

PLANTED(unwritten, update_unwritten) {
  atomicAdd(BUG ? m.blank : m.zeros, t);  // here
}

PLANTED(unwritten, update_unwritten_float) {
  atomicAdd(reinterpret_cast<float*>(BUG ? m.blank : m.zeros), 1.0f);  // here
}

PLANTED(unwritten, branch_on_unwritten) {
  int flag = (BUG ? m.blank : m.zeros)[b];  // here
  if (flag != 77) atomicAdd(&m.in[i], 1);
}

PLANTED(unwritten, index_by_unwritten) {
  unsigned index = (BUG ? m.blank : m.in)[i];  // here
  m.out[i] = m.in[index % N];
}

PLANTED(unwritten, pass_unwritten_around) {
  __shared__ int own[THREADS];
  int local[8] = {};
  local[m.in[t] % 8] = (BUG ? m.blank : m.in)[i];  // here
  own[t] = SHUFFLE_XOR(local[m.in[t + 8] % 8], 1);
  __syncthreads();
  m.out[i] = 5 * own[THREADS - 1 - t];
}

PLANTED(unwritten, read_unwritten_shared) {
  __shared__ float own[THREADS];
  if (t < THREADS - BUG) own[t] = m.in[i];
  __syncthreads();
  float other = own[THREADS - 1 - t];  // here
  m.out[i] = other * 0.5f;
}

struct Padded {
  char tag;
  short count;
  int weight;
  alignas(8) int key;
};

CLEAN(unwritten, copy_padding) {
  __shared__ Padded own[THREADS];
  Padded *first = reinterpret_cast<Padded*>(m.blank), *second = reinterpret_cast<Padded*>(m.out);
  if (b != 0) return;
  first[t].tag = t, first[t].count = 1, first[t].weight = 2, first[t].key = 3;
  __syncthreads();
  Padded other = first[t ^ 64];
  other.count++;
  own[t] = other;
  __syncthreads();
  second[t] = own[t ^ 65];
  for (int word = t; word < 4 * THREADS; word += THREADS) m.in[word] = m.blank[word];
  __syncthreads();
  m.zeros[t] = second[t ^ 64].tag + second[t ^ 64].count;
}

CLEAN(unwritten, copy_partly_filled_struct) {
  struct List { int items[6], size, spare; };
  List* lists = reinterpret_cast<List*>(m.blank);
  if (b != 0) return;
  lists[t].size = 1, lists[t].items[0] = t;
  __syncthreads();
  reinterpret_cast<List*>(m.out)[t] = lists[t ^ 64];
}

CLEAN(unwritten, set_bit_fields) {
  struct Fields { unsigned low : 3, middle : 9, rest : 20; };
  Fields* fields = reinterpret_cast<Fields*>(m.blank);
  fields[i].low = t, fields[i].middle = t;
  __syncthreads();
  m.out[i] = fields[i ^ 64].low + fields[i ^ 64].middle;
}

CLEAN(unwritten, load_more_than_is_used) {
  __shared__ int own[THREADS];
  int4 last = reinterpret_cast<int4*>(m.almost)[i % (N / 4)];
  own[t] = 3 * m.blank[i] + last.w;
  __syncthreads();
  int unused = own[t ^ 64], sum = last.x + last.z;
  m.out[i] = m.zeros[i] ? unused : sum;
}

// Too long for a compiler to work out both sides and select.
__device__ __forceinline__ int choose(int by, int t) {
  if (by % 3 == 0) return 1000 / (t + 1) + 77 % (t + 2);
  return 999 / (t + 3) + 55 % (t + 4);
}

PLANTED(unwritten, choose_by_unwritten) {
  int by = (BUG ? m.blank : m.in)[i];  // here
  m.out[i] = choose(by, t);
}

CLEAN(unwritten, choose_by_unwritten_and_drop) {
#ifdef __OPTIMIZE__
  int chosen = choose(m.almost[i], t);
#else
  int chosen = t;  // Unoptimised code stores to its stack on both sides of a branch, which is therefore reported.
#endif
  m.out[i] = SHUFFLE_XOR(chosen, t % 2);
}

// Races between the waves of a block.

PLANTED(shared_race, read_after_write) {
  __shared__ int own[THREADS];
  own[t] = m.in[i];  // here
  if (!BUG) __syncthreads();
  m.out[i] = own[THREADS - 1 - t];  // here
}

PLANTED(shared_race, write_after_read) {
  __shared__ int own[THREADS];
  own[t] = m.in[i];
  __syncthreads();
  int other = own[(t + 1) % THREADS];  // here
  if (!BUG) __syncthreads();
  own[t] = other;  // here
  __syncthreads();
  m.out[i] = own[t ^ 1];
}

PLANTED(shared_race, write_one_shared_byte_twice) {
  __shared__ char own[THREADS];
  own[BUG && t == THREADS - 1 ? 1 : t] = t;  // here
  __syncthreads();
  m.out[i] = own[t / 2];
}

PLANTED(shared_race, update_before_reset) {
  __shared__ int count;
  if (t == 0) count = 0;  // here
  if (!BUG) __syncthreads();
  atomicAdd(&count, m.in[i] + 1);  // here
  __syncthreads();
  m.out[i] = count;
}

PLANTED(race, read_global_of_another_wave) {
  m.zeros[i] = t;  // here
  if (!BUG) __syncthreads();
  m.out[i] = m.zeros[i ^ 64];  // here
}

CLEAN(shared_race, rely_on_lockstep) {
  __shared__ int own[THREADS];
  volatile int* sums = own;
  sums[t] = m.in[i];
  for (int distance = 16; distance > 0; distance /= 2)
    if (t % 32 < distance) sums[t] += sums[t + distance];
  m.out[i] = sums[t];
}

CLEAN(shared_race, all_write_one_value) {
  __shared__ int size;
  size = m.in[b];
  m.out[i] = size;
  m.zeros[0] = 1;
}

CLEAN(shared_race, signal_within_block) {
  __shared__ int value, first, second;
  if (t == 0) first = second = 0;
  __syncthreads();
  if (t == 64) {
    value = m.in[i];
    __threadfence_block();
    atomicExch(&first, 1);
    while (!*static_cast<volatile int*>(&second)) {}
    __threadfence_block();
    m.out[i] = value;
  } else if (t == 0) {
    while (!atomicAdd(&first, 0)) {}
    __threadfence_block();
    value++;
    __threadfence_block();
    *static_cast<volatile int*>(&second) = 1;
  }
}

// Races between blocks.

PLANTED(race, add_without_atomic) {
  if (t == 0 && BUG) m.zeros[0] += b + 1;  // here
  if (t == 0 && !BUG) atomicAdd(m.zeros, b + 1);
}

PLANTED(race, write_one_byte_of_next_block) {
  if (i < N - 2) m.bytes[i + (BUG && t == THREADS - 1)] = t;  // here
}

PLANTED(race, update_in_place) {
  int right = m.in[(i + 1) % N];  // here
  __syncthreads();
  (BUG ? m.in : m.out)[i] = right;  // here
}

PLANTED(race, reset_in_the_kernel) {
  float* sum = reinterpret_cast<float*>(m.zeros);
  if (BUG && i == 0) *sum = 1;  // here
  __syncthreads();
  if (t == 0) atomicAdd(sum, 2.0f);  // here
}

PLANTED(race, read_without_grid_sync) {
  m.zeros[i] = t;  // here
  if (BUG) __syncthreads();
  else GRID_SYNC();
  m.out[i] = m.zeros[N - 1 - i];  // here
}

PLANTED(race, write_after_grid_sync) {
  int first = m.in[0];
  GRID_SYNC();
  m.out[i] = first + m.in[m.zeros[i]];  // here
  if (!BUG) GRID_SYNC();
  if (i == N - 1) m.in[0] = 7;  // here
}

PLANTED(race, finish_in_last_block_without_fence) {
  __shared__ bool is_last;
  if (t == 0) {
    unsigned* count = reinterpret_cast<unsigned*>(m.in);
    m.zeros[b] = b;  // here
    if (!BUG) __threadfence();
    is_last = atomicAdd(count, 1) == BLOCKS - 1;
  }
  __syncthreads();
  if (is_last && t < BLOCKS) m.out[t] = m.zeros[t];  // here
  if (is_last && t == 0) m.in[0] = 0;
}

// Each block waits for all before it to have published their sums, as a scan with decoupled look-back does.
PLANTED(race, look_back_at_early_flag) {
  volatile int* flags = m.zeros;
  if (t != 0) return;
  if (BUG) flags[b] = 1;
  m.in[b] = b + 1;  // here
  __threadfence();
  if (!BUG) flags[b] = 1;
  if (b > 0) {
    while (!flags[b - 1]) {}
    __threadfence();
    m.out[b] = m.in[b - 1];  // here
  }
}

PLANTED(race, take_the_wrong_lock) {
  int* lock = &m.zeros[BUG ? b % 2 : 0];
  if (t != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  m.in[0] += b + 1;  // here
  __threadfence();
  atomicExch(lock, 0);
}

CLEAN(race, pass_along_a_chain_of_blocks) {
  volatile int* flags = m.zeros;
  if (t == 0 && b > 0)
    while (!flags[b - 1]) {}
  __threadfence();
  __syncthreads();
  m.blank[i] = b > 0 ? m.blank[THREADS - 1 - t] + m.blank[i - THREADS] : t;
  __threadfence();
  __syncthreads();
  if (t == 0) flags[b] = 1;
}

CLEAN(race, unlock_by_store) {
  if (t % warpSize != 0) return;
  for (int turn = 0; turn < 3; turn++) {
    while (atomicCAS(m.zeros, 0, 1) != 0) {}
    __threadfence();
    m.in[0] += i + 1;
    __threadfence();
    *static_cast<volatile int*>(m.zeros) = 0;
  }
}

CLEAN(race, compare_and_swap_by_hand) {
  int old = m.zeros[0], assumed;
  if (t % 32 != 0) return;
  do old = atomicCAS(m.zeros, assumed = old, 3 * old + 1);
  while (old != assumed);
}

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
