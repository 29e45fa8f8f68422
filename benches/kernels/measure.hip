// Times each kernel of kernels.h and checks its results on the host. Both hipcc and nvcc build this.
// Prints, for each kernel: its name, whether memory or arithmetic bounds it, and its median microseconds.

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../median_launch.h"
#include "kernels.h"

constexpr int SIDE = 8192, COUNT = SIDE * SIDE, MATRIX = 2048, BODIES = 1 << 17, KEYS = 1 << 24, ROUNDS = 100;
constexpr int GRID = 4096;
// Checking every result of the heavy kernels would take the host minutes. A prime step meets every lane.
constexpr int SPARSELY = 4099;

template <typename T>
struct Array {
  std::vector<T> host = std::vector<T>(COUNT);
  T* device;

  explicit Array(T (*element)(unsigned)) {
    for (int i = 0; i < COUNT; i++) host[i] = element(i);
    GpuTurn turn(GpuTurn::SHARED);
    OK(API(Malloc)(&device, COUNT * sizeof(T)));
    OK(API(Memcpy)(device, host.data(), COUNT * sizeof(T), API(MemcpyHostToDevice)));
  }
};

bool is_any_wrong = false;

// `is_right(i)` judges every `step`th of the first `count` results of one launch on zeroed output.
template <typename T, typename Launch, typename Judge>
void measure(const char* name, const char* bound, Array<T>& out, Launch launch, int count, int step, Judge is_right) {
  {
    GpuTurn turn(GpuTurn::SHARED);
    OK(API(Memset)(out.device, 0, COUNT * sizeof(T)));
    launch();
    OK(API(GetLastError)());
    OK(API(Memcpy)(out.host.data(), out.device, COUNT * sizeof(T), API(MemcpyDeviceToHost)));
  }
  for (int i = 0; i < count; i += step) {
    if (is_right(i)) continue;
    std::fprintf(stderr, "%s: result %d is wrong\n", name, i);
    is_any_wrong = true;
    return;
  }
  std::printf("%s %s %.1f\n", name, bound, median_microseconds(launch));
  std::fflush(stdout);
}

// Small whole numbers, so that sums and products are exact in any order.
float small(unsigned i) { return mix(i, 2) % 8; }

void measure_floats() {
  Array<float> first(small), second([](unsigned i) { return small(~i); }), out(small);
  const auto &a = first.host, &b = second.host, &got = out.host;
  float *x = first.device, *y = second.device, *to = out.device;

  measure("triad", "memory", out, [&] { triad<<<GRID, BLOCK>>>(to, x, y, 3, COUNT); }, COUNT, 1,
          [&](int i) { return got[i] == a[i] + 3 * b[i]; });
  measure("add4", "memory", out, [&] { add4<<<COUNT / 4 / BLOCK, BLOCK>>>((float4*)to, (float4*)x, (float4*)y, COUNT / 4); },
          COUNT, 1, [&](int i) { return got[i] == a[i] + b[i]; });
  measure("stencil", "memory", out, [&] { stencil<<<dim3(SIDE / 32, SIDE / 8), dim3(32, 8)>>>(to, x, SIDE); }, COUNT, 1, [&](int i) {
    bool is_edge = (i % SIDE + 1) % SIDE < 2 || (i / SIDE + 1) % SIDE < 2;
    return got[i] == (is_edge ? 0 : a[i - SIDE] + a[i - 1] + a[i + 1] + a[i + SIDE] - 4 * a[i]);
  });
  measure("transpose", "memory", out, [&] { transpose<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, 8)>>>(to, x, SIDE); },
          COUNT, 7, [&](int i) { return got[i] == a[i % SIDE * SIDE + i / SIDE]; });

  auto is_product = [&](int i) {
    float dot = 0;
    for (int k = 0; k < MATRIX; k++) dot += a[i / MATRIX * MATRIX + k] * b[k * MATRIX + i % MATRIX];
    return got[i] == dot;
  };
  dim3 tiles(MATRIX / 16, MATRIX / 16), tile(16, 16);
  measure("matmul_tiled", "arithmetic", out, [&] { matmul_tiled<<<tiles, tile>>>(to, x, y, MATRIX); }, MATRIX * MATRIX, SPARSELY, is_product);
  measure("matmul_naive", "arithmetic", out, [&] { matmul_naive<<<tiles, tile>>>(to, x, y, MATRIX); }, MATRIX * MATRIX, SPARSELY, is_product);

  measure("nbody", "arithmetic", out, [&] { nbody<<<BODIES / BLOCK, BLOCK>>>((float4*)to, (float4*)x, BODIES); }, 4 * BODIES, SPARSELY, [&](int i) {
    double pull = 0, scale = 0;
    for (int j = 0; j < 4 * BODIES && i % 4 < 3; j += 4) {
      double squared = 1;
      for (int axis = 0; axis < 3; axis++) squared += std::pow(a[j + axis] - a[i / 4 * 4 + axis], 2);
      double term = (a[j + i % 4] - a[i]) * a[j + 3] / (squared * std::sqrt(squared));
      pull += term, scale += std::fabs(term);
    }
    return std::fabs(got[i] - pull) <= 1e-3 * scale;
  });
}

void measure_integers() {
  Array<unsigned> keys([](unsigned i) { return mix(i, 2); }), out([](unsigned) { return 0u; });
  const auto &in = keys.host, &got = out.host;
  unsigned *from = keys.device, *to = out.device, total = 0, counts[BINS] = {}, running = 0;
  for (unsigned key : in) total += key, counts[key % BINS]++;

  measure("reduce", "memory", out, [&] { reduce<<<GRID, BLOCK>>>(to, from, COUNT); }, 1, 1, [&](int) { return got[0] == total; });
  measure("histogram", "memory", out, [&] { histogram<<<GRID, BINS>>>(to, from, COUNT); }, BINS, 1,
          [&](int i) { return got[i] == counts[i]; });
  measure("scan", "memory", out, [&] { scan<<<COUNT / BLOCK, BLOCK>>>(to, from); }, COUNT, 1,
          [&](int i) { return got[i] == (running = in[i] + (i % BLOCK ? running : 0)); });
  measure("hash", "arithmetic", out, [&] { hash<<<KEYS / BLOCK, BLOCK>>>(to, from, KEYS, ROUNDS); }, KEYS, SPARSELY,
          [&](int i) { return got[i] == mix(in[i], ROUNDS); });
  measure("collatz", "arithmetic", out, [&] { collatz<<<KEYS / BLOCK, BLOCK>>>(to, KEYS); }, KEYS, SPARSELY,
          [&](int i) { return got[i] == collatz_steps(i); });
}

int main() {
  measure_floats();
  measure_integers();
  return is_any_wrong;
}
