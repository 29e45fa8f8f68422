// Runs the kernels of planted.h through HIP or CUDA, for a checker to watch.
//   run_planted          prints each kernel, after its kind
//   run_planted KERNEL   runs one
#include <cstring>
#include <numeric>
#include <vector>

#include "either_api.h"

struct Case {
  const char *kind, *name;
  const void* kernel;
};

static std::vector<Case> cases;

#define ON_CASE(kind, kernel) \
  static const bool has_##kernel = (cases.push_back({#kind, #kernel, reinterpret_cast<const void*>(kernel)}), true);
#include "planted.h"

template <typename T>
void allocate(T*& pointer, size_t bytes, size_t zeroed) {
  OK(API(Malloc)(&pointer, bytes));
  if (zeroed) OK(API(Memset)(pointer, 0, zeroed));
}

void run(const Case& chosen) {
  Memory m;
  for (int** unwritten : {&m.out, &m.blank, &m.in, &m.freed}) allocate(*unwritten, 4 * N, 0);
  allocate(m.zeros, 4 * N, 4 * N), allocate(m.bytes, N - 1, N - 1), allocate(m.almost, 4 * N, 4 * N - 1);
  std::vector<int> numbers(N);
  std::iota(numbers.begin(), numbers.end(), 0);
  OK(API(Memcpy)(m.in, numbers.data(), 4 * N, API(MemcpyHostToDevice)));
  OK(API(Free)(m.freed));
  void* arguments[] = {&m};
  const dim3 grid(BLOCKS), block(THREADS);
  if (std::strstr(chosen.name, "grid_sync")) OK(API(LaunchCooperativeKernel)(chosen.kernel, grid, block, arguments, 0, nullptr));
  else OK(API(LaunchKernel)(chosen.kernel, grid, block, arguments, 0, nullptr));
  // A checker may end the kernel, and then has the last word.
  (void)API(DeviceSynchronize)();
}

int main(int argc, char** argv) {
  for (const Case& each : cases) {
    if (argc == 1) printf("%s %s\n", each.kind, each.name);
    else if (std::strcmp(argv[1], each.name) == 0) return run(each), 0;
  }
  CHECK_MSG(argc == 1, "no kernel is called %s", argv[1]);
}
