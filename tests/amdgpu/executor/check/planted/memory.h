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
