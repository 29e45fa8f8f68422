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

PLANTED(shared_race, reduce_in_volatile_memory) {
  __shared__ volatile int sums[THREADS];
  sums[t] = m.in[i];
  __syncthreads();
  for (int distance = 1; distance < THREADS; distance *= 2) {
    if (t % (2 * distance) == 0) sums[t] += sums[t + distance];  // here
    if (!BUG) __syncthreads();
  }
  if (t == 0) m.out[b] = sums[0];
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

// On AMD's targets this load is a plain one.
CLEAN(shared_race, poll_with_atomic_loads) {
#ifdef __NVCC__
#define POLL(flag) *static_cast<volatile int*>(flag)
#else
#define POLL(flag) __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP)
#endif
  __shared__ int depths[2];
  if (t < 2) depths[t] = 0;
  __syncthreads();
  if (t == 64) atomicOr(&depths[m.in[1]], b + 1);
  if (t != 0) return;
  int* flag = &depths[m.in[1]];
  int depth = POLL(flag);
  while (!depth) depth = POLL(flag);
  m.out[i] = depth;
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
