// The cold first launch of a kernel like those that C++ numerical libraries make: complex special functions, inlined
// many times, under branches that differ between lanes. The templates generate about 40,000 instructions.
//
// Its argument is the size of a block. It prints the seconds until the results are back, and a hash of their bits.

#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <vector>

#include "check.h"

#define INLINE __device__ __forceinline__

struct Complex {
    double re, im;
};

INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE Complex operator*(double a, Complex b) { return {a * b.re, a * b.im}; }

INLINE Complex operator/(Complex a, Complex b) {
    const double scale = fabs(b.re) + fabs(b.im);
    if (scale == 0) return {a.re / scale, a.im / scale};
    const Complex conjugate = {b.re / scale, -b.im / scale}, product = Complex{a.re / scale, a.im / scale} * conjugate;
    const double norm = conjugate.re * conjugate.re + conjugate.im * conjugate.im;
    return {product.re / norm, product.im / norm};
}

INLINE Complex cosine(Complex z) { return {cos(z.re) * cosh(z.im), -sin(z.re) * sinh(z.im)}; }
INLINE Complex logarithm(Complex z) { return {log(hypot(z.re, z.im)), atan2(z.im, z.re)}; }

// A power series near the origin, and an asymptotic form elsewhere.
template <int ORDER> INLINE Complex special(Complex z) {
    if (hypot(z.re, z.im) < 2 + ORDER % 3) {
        Complex term = {1, 0}, sum = term;
        for (int k = 1; k < 40 && fabs(term.re) + fabs(term.im) > 1e-15; k++) {
            term = term * z * z / Complex{-4.0 * k * (k + ORDER), 0};
            sum = sum + term;
        }
        return z.re < 0 ? sum * logarithm(z) : sum;
    }
    const Complex phase = z + Complex{-0.785 * (2 * ORDER + 1), 0};
    return z.im > 0 ? cosine(phase) / z : cosine(0.5 * phase) / logarithm(z);
}

template <int ORDER> INLINE Complex recurrence(Complex z) {
    if constexpr (ORDER == 0) {
        return z;
    } else {
        const Complex lower = recurrence<ORDER - 1>(z);
        return lower.re > -ORDER ? z + 0.125 * special<ORDER>(lower) : lower;
    }
}

__global__ void evaluate(Complex *points, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        points[i] = recurrence<24>(points[i]);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    std::vector<Complex> points;
    for (int i = 0; i < 4096; i++) points.push_back({(i % 64 - 31.5) / 6, (i / 64 - 31.5) / 12});
    const size_t bytes = points.size() * sizeof(Complex);
    Complex *device;
    OK(hipMalloc(&device, bytes));
    OK(hipMemcpy(device, points.data(), bytes, hipMemcpyHostToDevice));
    const auto start = std::chrono::steady_clock::now();
    evaluate<<<2, atoi(arguments[1])>>>(device, points.size());
    OK(hipGetLastError());
    OK(hipMemcpy(points.data(), device, bytes, hipMemcpyDeviceToHost));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

    uint64_t hash = 0;
    for (Complex point : points) {
        for (double part : {point.re, point.im}) {
            uint64_t bits = 0;
            if (part == part) memcpy(&bits, &part, sizeof bits);
            hash = (hash ^ bits) * 0x100000001b3;
        }
    }
    printf("%.2f %016llx\n", time.count(), (unsigned long long)hash);
}
