// lazyhip beside CUDA's runtime, by the two builds of calls.hip in one process, and beside a bare driver program.

#include <cuda.h>
#include <dlfcn.h>

#include "calls.h"
#include "turns.h"

static Calls load(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) require(false, dlerror());
  return reinterpret_cast<Calls (*)()>(dlsym(library, "calls"))();
}

static const Calls hip = load("./calls-hip.so"), cuda = load("./calls-cuda.so");

template <typename Measure>
static Medians compare(int rounds, Measure measure) {
  // CUDA's runtime leaves its context current. A HIP program has none, and lazyhip must not gain by that.
  auto ours = [&] { return SUCCEED(cuCtxSetCurrent(nullptr)), measure(hip); };
  return in_turns(rounds, ours, [&] { return measure(cuda); });
}

static void copies(size_t bytes, int rounds) {
  std::string what = "pageable copy, " + std::to_string(bytes >> 20) + " MiB, ";
  compare(rounds, [&](const Calls& side) { return side.round_trip(bytes).upload; })
      .print_rate({what + "to the device", "`cudaMemcpy`", 2.5}, bytes);
  compare(rounds, [&](const Calls& side) { return side.round_trip(bytes).download; })
      .print_rate({what + "to the host", "`cudaMemcpy`", 2.5}, bytes);
}

static void launches(bool wait_for_each) {
  std::string how = wait_for_each ? "waited " : "queued ";
  for (bool on_null_stream : {true, false}) {
    compare(201, [&](const Calls& side) { return side.launch(on_null_stream, wait_for_each); })
        .print_microseconds({how + (on_null_stream ? "launch, null stream" : "launch, created stream"), "CUDA's runtime", 1});
  }
  for (int kernels : {1, 20}) {
    compare(51, [&](const Calls& side) { return side.replay(kernels, wait_for_each); })
        .print_microseconds({how + "replay, graph of " + std::to_string(kernels), "CUDA's runtime", 1});
  }
}

// From starting a program until it has printed its result.
static double first_result(const char* program) {
  FILE* output;
  int result = 0;
  double seconds = seconds_of([&] { require((output = popen(program, "r")) && std::fscanf(output, "%d", &result) == 1, program); });
  require(pclose(output) == 0 && result == 42, program);
  return seconds;
}

int main() {
  SUCCEED(cuInit(0));
  copies(64 << 20, 9);
  copies(LARGEST_COPY, 3);
  launches(false);
  launches(true);
  auto bare = [] { return first_result("./first-driver"); };
  in_turns(7, [] { return first_result("./first-hip"); }, bare)
      .print_milliseconds({"first result, HIP program", "a driver program", 1 / 1.1});
  in_turns(7, [] { return first_result("./first-plugin"); }, bare)
      .print_milliseconds({"first result, `lazyhip_add`", "a driver program", 1 / 1.1});
}
