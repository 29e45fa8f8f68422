// Checks and times one square product of rocBLAS, with sums in f32, and prints a line for rates.awk.
// usage: gemm f32|f16 NN|TN SIZE
#include <rocblas/rocblas.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <string>

#include "../../median_launch.h"

namespace {

using Vector = std::vector<double>;

// Stored by columns.
template <typename T>
struct Matrix {
  int size;
  std::vector<T> host;
  T* device;

  Matrix(int size, int seed) : size(size), host(size * size) {
    std::minstd_rand random(seed);
    std::uniform_real_distribution<float> element(-1, 1);
    for (T& value : host) value = T(element(random));
  }

  void upload() {
    OK(hipMalloc(&device, host.size() * sizeof(T)));
    OK(hipMemcpyHtoD(device, host.data(), host.size() * sizeof(T)));
  }

  Vector times(const Vector& factor, bool is_transposed = false) const {
    Vector product(size);
    for (int column = 0; column < size; column++)
      for (int row = 0; row < size; row++)
        product[is_transposed ? column : row] += float(host[column * size + row]) * factor[is_transposed ? row : column];
    return product;
  }
};

// Freivalds's check, which every element of `c` enters. `tolerance` is a share of the usual length of a row of `c`.
template <typename T>
bool is_product(const Matrix<T>& c, const Matrix<T>& a, bool transposes_a, const Matrix<T>& b, double tolerance) {
  std::mt19937 random;
  Vector signs(c.size);
  for (double& sign : signs) sign = random() % 2 ? 1 : -1;
  const Vector got = c.times(signs), expected = a.times(b.times(signs), transposes_a);
  for (int row = 0; row < c.size; row++) {
    if (std::fabs(got[row] - expected[row]) <= tolerance * c.size / 3) continue;
    std::fprintf(stderr, "row %d is wrong: its signed sum is %g, not %g\n", row, got[row], expected[row]);
    return false;
  }
  return true;
}

// The median microseconds.
template <typename T>
float measure(rocblas_datatype type, bool transposes_a, int size, double tolerance) {
  Matrix<T> a(size, 1), b(size, 2), c(size, 3);
  rocblas_handle handle;
  const auto launch = [&] {
    const float one = 1, zero = 0;
    OK(rocblas_gemm_ex(handle, transposes_a ? rocblas_operation_transpose : rocblas_operation_none, rocblas_operation_none,
                       size, size, size, &one, a.device, type, size, b.device, type, size, &zero, c.device, type, size,
                       c.device, type, size, rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
  };
  {
    GpuTurn turn(GpuTurn::SHARED);
    OK(rocblas_create_handle(&handle));
    a.upload(), b.upload(), c.upload();
    launch();
    OK(hipMemcpyDtoH(c.host.data(), c.device, c.host.size() * sizeof(T)));
  }
  if (!is_product(c, a, transposes_a, b, tolerance)) std::exit(1);
  return median_microseconds(launch);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return std::fprintf(stderr, "usage: gemm f32|f16 NN|TN SIZE\n"), 2;
  const std::string type = arguments[1], transpositions = arguments[2];
  const int size = std::stoi(arguments[3]);
  // The first tolerance would not admit TF32. The second is ten times what rounding the results to f16 gives.
  const float microseconds = type == "f32" ? measure<float>(rocblas_datatype_f32_r, transpositions == "TN", size, 5e-5)
                                           : measure<_Float16>(rocblas_datatype_f16_r, transpositions == "TN", size, 2e-3);
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  const std::string name = device.gcnArchName, target = name.substr(0, name.find(':'));
  std::printf("%s %s %d\t%s\t\t%g\n", type.c_str(), transpositions.c_str(), size, target.c_str(), 2e-6 * size * size * size / microseconds);
}
