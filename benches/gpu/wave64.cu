// The two ways to run a wave of 64 lanes on warps of 32, written by hand as a translator would have to emit them.
// Prints a row for each kernel, after checking that both ways give the same results.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../kernels/either_api.h"

constexpr int BLOCK = 256, WAVES = BLOCK / 64, COUNT = 1 << 26, GRID = 4096, SAMPLES = 9;

#define EACH_LANE _Pragma("unroll") for (int n = 0; n < Wave::LANES; n++)

// Thread t of a warp runs lanes t and t + 32.
struct OneWarp {
  static constexpr int LANES = 2;
  __device__ int thread(int n) const { return threadIdx.x / 32 * 64 + 32 * n + threadIdx.x % 32; }
  __device__ void order() const { __syncwarp(); }
  __device__ bool any(bool set) const { return __any_sync(~0u, set); }
  __device__ unsigned fetch(const unsigned* values, int, int from) {
    unsigned low = __shfl_sync(~0u, values[0], from), high = __shfl_sync(~0u, values[1], from);
    return from & 32 ? high : low;
  }
};

// The two warps of a wave meet at a named barrier, and pass values through shared memory.
struct TwoWarps {
  static constexpr int LANES = 1;
  int turn = 0;
  __device__ int thread(int) const { return threadIdx.x; }
  __device__ void order() const { asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 64) : "memory"); }
  __device__ bool any(bool set) const {
    unsigned result;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; bar.red.or.pred p, %1, 64, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(result) : "r"(1 + threadIdx.x / 64), "r"(unsigned(set)) : "memory");
    return result;
  }
  __device__ unsigned fetch(const unsigned* values, int, int from) {
    __shared__ unsigned cells[2][BLOCK];
    turn ^= 1;
    cells[turn][threadIdx.x] = values[0];
    order();
    return cells[turn][threadIdx.x / 64 * 64 + from % 64];
  }
};

// A loop that writes keeps the wave in step, and its accesses in order.
template <class Wave> __global__ void triad(unsigned* out, const unsigned* in, int count) {
  Wave wave;
  for (int first = blockIdx.x * BLOCK; wave.any(first + wave.thread(0) < count); first += gridDim.x * BLOCK) {
    unsigned sums[2];
    EACH_LANE if (int i = first + wave.thread(n); i < count) sums[n] = in[i] + 3 * in[count + i];
    wave.order();
    EACH_LANE if (int i = first + wave.thread(n); i < count) out[i] = sums[n];
  }
}

template <class Wave> __global__ void scan(unsigned* out, const unsigned* in, int) {
  __shared__ unsigned of_wave[WAVES];
  Wave wave;
  unsigned sums[2], before[2];
  EACH_LANE sums[n] = in[blockIdx.x * BLOCK + wave.thread(n)];
  for (int distance = 1; distance < 64; distance *= 2) {
    EACH_LANE before[n] = wave.fetch(sums, n, wave.thread(n) - distance & 63);
    EACH_LANE sums[n] += wave.thread(n) % 64 >= distance ? before[n] : 0;
  }
  wave.order();
  EACH_LANE if (wave.thread(n) % 64 == 63) of_wave[wave.thread(n) / 64] = sums[n];
  __syncthreads();
  EACH_LANE for (int earlier = 0; earlier < wave.thread(n) / 64; earlier++) sums[n] += of_wave[earlier];
  wave.order();
  EACH_LANE out[blockIdx.x * BLOCK + wave.thread(n)] = sums[n];
}

// A loop that only computes needs no vote, so each thread leaves it once its own lanes are done.
template <class Wave> __global__ void collatz(unsigned* out, const unsigned*, int) {
  Wave wave;
  unsigned values[2], steps[2] = {};
  EACH_LANE values[n] = blockIdx.x * BLOCK + wave.thread(n);
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
    EACH_LANE {
      const bool is_active = values[n] > 1 && steps[n] < 1000;
      values[n] = is_active ? (values[n] % 2 ? 3 * values[n] + 1 : values[n] / 2) : values[n];
      steps[n] += is_active, goes_on |= is_active;
    }
  }
  EACH_LANE out[blockIdx.x * BLOCK + wave.thread(n)] = steps[n];
}

// The inner loop of a matrix product, with 8 by COLUMNS sums in each lane.
template <class Wave, int COLUMNS> __global__ void tile(unsigned* out, const unsigned* in, int) {
  __shared__ float left[16][128], right[16][16 * COLUMNS];
  Wave wave;
  float sums[Wave::LANES][8][COLUMNS] = {};
  for (int step = 0; step < 16; step++) {
    EACH_LANE for (int i = wave.thread(n); i < 16 * 128; i += BLOCK) left[i / 128][i % 128] = in[step * 4096 + i] % 4;
    EACH_LANE for (int i = wave.thread(n); i < 256 * COLUMNS; i += BLOCK) right[i % 16][i / 16] = in[step * 8192 + i] % 4;
    __syncthreads();
    for (int k = 0; k < 16; k++) EACH_LANE {
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < COLUMNS; j++)
          sums[n][i][j] += left[k][wave.thread(n) % 16 * 8 + i] * right[k][wave.thread(n) / 16 * COLUMNS + j];
    }
    __syncthreads();
  }
  EACH_LANE {
    unsigned digest = 0;
    for (int i = 0; i < 8 * COLUMNS; i++) digest = 31 * digest + unsigned(sums[n][i / COLUMNS][i % COLUMNS]);
    out[blockIdx.x * BLOCK + wave.thread(n)] = digest;
  }
}

using Kernel = void(unsigned*, const unsigned*, int);
unsigned *input, *output;

// The median microseconds.
float measure(Kernel* kernel, int blocks, int threads, std::vector<unsigned>& results) {
  cudaEvent_t marks[SAMPLES + 1];
  OK(cudaMemset(output, 0, COUNT * sizeof(unsigned)));
  for (auto& mark : marks) {
    kernel<<<blocks, threads>>>(output, input, COUNT);
    OK(cudaEventCreate(&mark));
    OK(cudaEventRecord(mark));
  }
  results.resize(COUNT);
  OK(cudaMemcpy(results.data(), output, COUNT * sizeof(unsigned), cudaMemcpyDeviceToHost));
  float times[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) OK(cudaEventElapsedTime(&times[i], marks[i], marks[i + 1]));
  std::sort(times, times + SAMPLES);
  return 1000 * times[SAMPLES / 2];
}

void compare(const char* name, int blocks, Kernel* in_one, Kernel* in_two) {
  std::vector<unsigned> of_one, of_two;
  const float one = measure(in_one, blocks, BLOCK / 2, of_one), two = measure(in_two, blocks, BLOCK, of_two);
  if (of_one != of_two) std::fprintf(stderr, "%s: the results differ\n", name), std::exit(1);
  std::printf("| %s | %.1f | %.1f | %.2f |\n", name, one, two, two / one);
}

int main() {
  std::vector<unsigned> numbers(2 * COUNT);
  for (size_t i = 0; i < numbers.size(); i++) numbers[i] = i * 2654435761u >> 9;
  OK(cudaMalloc(&input, 2 * COUNT * sizeof(unsigned)));
  OK(cudaMalloc(&output, COUNT * sizeof(unsigned)));
  OK(cudaMemcpy(input, numbers.data(), 2 * COUNT * sizeof(unsigned), cudaMemcpyHostToDevice));
  std::puts("| Kernel | Two lanes to a thread, us | Two warps to a wave, us | Time of two warps |\n|---|--:|--:|--:|");
  compare("triad", GRID, triad<OneWarp>, triad<TwoWarps>);
  compare("scan", COUNT / BLOCK, scan<OneWarp>, scan<TwoWarps>);
  compare("collatz", COUNT / 4 / BLOCK, collatz<OneWarp>, collatz<TwoWarps>);
  compare("tile, 64 sums in a lane", GRID, tile<OneWarp, 8>, tile<TwoWarps, 8>);
  compare("tile, 128 sums in a lane", GRID, tile<OneWarp, 16>, tile<TwoWarps, 16>);
}
