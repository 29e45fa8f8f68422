// rocBLAS's sgemm and OpenBLAS's, in turns. Prints the GFLOP/s of OpenBLAS and then of rocBLAS, if their products are the same.
// usage: against_openblas SIZE ROUNDS
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include <random>

#include "../turns.h"

// BLAS's Fortran interface, which needs no header.
extern "C" void sgemm_(const char* on_a, const char* on_b, const int* m, const int* n, const int* k, const float* alpha,
                       const float* a, const int* lda, const float* b, const int* ldb, const float* beta, float* c, const int* ldc);

namespace {

struct Matrix {
  std::vector<float> host;
  float* device;

  // Small whole numbers, so that every sum is exact in whatever order it is taken.
  Matrix(size_t size, int seed) : host(size * size) {
    std::minstd_rand random(seed);
    for (float& value : host) value = float(random() % 15) - 7;
    OK(hipMalloc(&device, bytes()));
    OK(hipMemcpyHtoD(device, host.data(), bytes()));
  }

  size_t bytes() const { return host.size() * sizeof(float); }

  bool is_same_on_device() const {
    std::vector<float> copy(host.size());
    OK(hipMemcpyDtoH(copy.data(), device, bytes()));
    return copy == host;
  }
};

}  // namespace

int main(int count, char** arguments) {
  const int size = count == 3 ? std::atoi(arguments[1]) : 0, rounds = count == 3 ? std::atoi(arguments[2]) : 0;
  if (size < 1 || rounds < 1) return std::fprintf(stderr, "usage: against_openblas SIZE ROUNDS\n"), 2;
  Matrix a(size, 1), b(size, 2), c(size, 3);
  const float one = 1, zero = 0;
  rocblas_handle handle;
  OK(rocblas_create_handle(&handle));
  const auto rocblas = [&] {
    OK(rocblas_sgemm(handle, rocblas_operation_none, rocblas_operation_none, size, size, size, &one, a.device, size, b.device,
                     size, &zero, c.device, size));
    OK(hipDeviceSynchronize());
  };
  const auto openblas = [&] {
    sgemm_("N", "N", &size, &size, &size, &one, a.host.data(), &size, b.host.data(), &size, &zero, c.host.data(), &size);
  };
  const Medians seconds = in_turns(rounds, [&] { return seconds_of(rocblas); }, [&] { return seconds_of(openblas); });
  CHECK_MSG(c.is_same_on_device(), "the products of side %d differ", size);
  const double operations = 2e-9 * size * size * size;
  std::printf("%g %g\n", operations / seconds.peer, operations / seconds.lazyhip);
  OK(rocblas_destroy_handle(handle));
}
