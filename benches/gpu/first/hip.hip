#include <hip/hip_runtime.h>

#include "../../require.h"
#include "kernel.h"

int main() {
  float terms[] = {40, 2}, *device;
  SUCCEED(hipMalloc(&device, sizeof terms));
  SUCCEED(hipMemcpy(device, terms, sizeof terms, hipMemcpyHostToDevice));
  add<<<1, 1>>>(device);
  SUCCEED(hipMemcpy(terms, device, sizeof terms, hipMemcpyDeviceToHost));
  std::printf("%g\n", terms[0]), std::fflush(stdout);
}
