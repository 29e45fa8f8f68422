// An ordinary HIP program, which knows nothing of lazyhip.
//
//   hipcc --offload-arch=gfx1030 saxpy.hip -o saxpy
//   lazyhip run -- ./saxpy

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

__global__ void saxpy(float a, const float *x, float *y, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    fprintf(stderr, "saxpy: %s\n", hipGetErrorName(status));
    exit(1);
}

int main() {
    const unsigned count = 1000000, bytes = count * sizeof(float);
    std::vector<float> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 1.0f);

    float *x, *y;
    check(hipMalloc(&x, bytes));
    check(hipMalloc(&y, bytes));
    check(hipMemcpy(x, numbers.data(), bytes, hipMemcpyHostToDevice));
    check(hipMemcpy(y, numbers.data(), bytes, hipMemcpyHostToDevice));
    saxpy<<<(count + 255) / 256, 256>>>(2, x, y, count);
    check(hipGetLastError());
    check(hipMemcpy(numbers.data(), y, bytes, hipMemcpyDeviceToHost));
    check(hipFree(x));
    check(hipFree(y));

    printf("2x + x = %.0f %.0f %.0f ... %.0f\n", numbers[0], numbers[1], numbers[2], numbers.back());
}
