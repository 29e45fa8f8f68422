// The embedded add and sum beside CUB's, on device buffers, in one process.
//   nvcc -O3 -std=c++17 -arch=native -I cabi/include against_cub.cu -o against_cub -ldl
//   LAZYHIP_BACKEND=nvidia ./against_cub path/to/liblazyhip.so
// Both sides are timed on the host, from the call until the result is there, and take turns.

#include <dlfcn.h>
#include <lazyhip.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/cub.cuh>
#include <functional>
#include <utility>
#include <vector>

constexpr size_t kCount = size_t{448} << 20, kBytes = 4 * kCount;
constexpr int kWarmUps = 3, kRounds = 21;

static void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}
#define CHECK(call) require((call) == 0, #call)
#define LAZYHIP(name) reinterpret_cast<decltype(&lazyhip_##name)>(dlsym(library, "lazyhip_" #name))

static void compare(const char* name, size_t bytes, std::function<void()> ours, std::function<void()> theirs) {
  std::vector<double> seconds[2];
  for (int round = -kWarmUps; round < kRounds; round++)
    for (int side = 0; side < 2; side++) {
      auto start = std::chrono::steady_clock::now();
      side == 0 ? ours() : theirs();
      std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      if (round >= 0) seconds[side].push_back(took.count());
    }
  for (auto& times : seconds) std::sort(times.begin(), times.end());
  double lazyhip = bytes / seconds[0][kRounds / 2] / 1e9, cub = bytes / seconds[1][kRounds / 2] / 1e9;
  std::printf("%s: lazyhip %.0f GB/s, CUB %.0f GB/s, ratio %.3f\n", name, lazyhip, cub, lazyhip / cub);
}

int main(int argc, char** argv) {
  require(argc == 2, "usage: against_cub LIBRARY");
  void* library = dlopen(argv[1], RTLD_NOW);
  if (!library) require(false, dlerror());
  lazyhip_device device;
  CHECK(LAZYHIP(get_device)(0, &device, sizeof device));
  require(device.backend == LAZYHIP_BACKEND_NVIDIA, "lazyhip chose the NVIDIA GPU");
  std::printf("%s, %zu elements, median of %d\n", device.name, kCount, kRounds);

  std::vector<float> input(kCount), output(kCount);
  uint64_t expected = 0;
  for (size_t i = 0; i < kCount; i++) {
    input[i] = float(i % 100003) * 0.37f;
    expected += cuda::std::bit_cast<uint32_t>(input[i]);
  }
  lazyhip_place places[3] = {};
  float* arrays[3];
  for (int i = 0; i < 3; i++) {
    CHECK(LAZYHIP(buffer_create)(kBytes, &places[i].buffer));
    CHECK(LAZYHIP(buffer_write)(places[i], input.data(), kBytes));
    CHECK(cudaMalloc(&arrays[i], kBytes));
    CHECK(cudaMemcpy(arrays[i], input.data(), kBytes, cudaMemcpyHostToDevice));
  }

  auto add = LAZYHIP(add_on_device);
  compare(
      "add", 3 * kBytes, [&] { CHECK(add(places[0], places[1], places[2], kCount)); },
      [&] {
        CHECK(cub::DeviceTransform::Transform(cuda::std::make_tuple(arrays[0], arrays[1]), arrays[2], kCount,
                                              cuda::std::plus<float>{}));
        CHECK(cudaStreamSynchronize(0));
      });
  auto is_doubled = [&] {
    return std::equal(input.begin(), input.end(), output.begin(), [](float in, float out) { return in + in == out; });
  };
  CHECK(LAZYHIP(buffer_read)(places[2], output.data(), kBytes));
  require(is_doubled(), "lazyhip's add is right");
  CHECK(cudaMemcpy(output.data(), arrays[2], kBytes, cudaMemcpyDeviceToHost));
  require(is_doubled(), "CUB's add is right");

  auto sum = LAZYHIP(sum_on_device);
  auto words = reinterpret_cast<const uint32_t*>(arrays[0]);
  uint64_t total = 0, *device_total;
  void* scratch;
  size_t scratch_bytes = 0;
  CHECK(cudaMalloc(&device_total, sizeof total));
  CHECK(cub::DeviceReduce::Sum(nullptr, scratch_bytes, words, device_total, int(kCount)));
  CHECK(cudaMalloc(&scratch, scratch_bytes));
  compare(
      "sum", kBytes,
      [&] {
        CHECK(sum(places[0], kCount, &total));
        require(std::exchange(total, 0) == expected, "lazyhip's sum is right");
      },
      [&] {
        CHECK(cub::DeviceReduce::Sum(scratch, scratch_bytes, words, device_total, int(kCount)));
        CHECK(cudaMemcpy(&total, device_total, sizeof total, cudaMemcpyDeviceToHost));
        require(std::exchange(total, 0) == expected, "CUB's sum is right");
      });
}
