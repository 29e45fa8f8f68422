#include <cuda.h>

#include "../../require.h"

int main() {
  float terms[] = {40, 2};
  CUdevice gpu;
  CUcontext context;
  CUmodule module;
  CUfunction add;
  CUdeviceptr device;
  void* arguments[] = {&device};
  SUCCEED(cuInit(0));
  SUCCEED(cuDeviceGet(&gpu, 0));
  SUCCEED(cuDevicePrimaryCtxRetain(&context, gpu));
  SUCCEED(cuCtxSetCurrent(context));
  SUCCEED(cuModuleLoad(&module, "first.cubin"));
  SUCCEED(cuModuleGetFunction(&add, module, "add"));
  SUCCEED(cuMemAlloc(&device, sizeof terms));
  SUCCEED(cuMemcpyHtoD(device, terms, sizeof terms));
  SUCCEED(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  SUCCEED(cuMemcpyDtoH(terms, device, sizeof terms));
  std::printf("%g\n", terms[0]), std::fflush(stdout);
}
