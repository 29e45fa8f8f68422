"""CuPy's arrays against NumPy."""
# mypy: disable-error-code="import-not-found"

from typing import Any

import cupy as cp
import numpy as np
from numpy_judge import RANDOM, case, main, normal

Pair = tuple[Any, Any]


def on_both(function: Any, *arrays: Any) -> Pair:
    """`function` takes the module, and then the arrays."""
    return function(cp, *map(cp.asarray, arrays)).get(), function(np, *arrays)


@case(1e-6)
def elementwise() -> Pair:
    return on_both(lambda xp, a: xp.exp(a) * a, normal(1000, 37))


@case(1e-12)
def reduction() -> Pair:
    return on_both(lambda _, a: a.sum(axis=1), normal(33, 4099, dtype="float64"))


@case()
def scan() -> Pair:
    return on_both(lambda _, a: a.cumsum(), RANDOM.integers(-1000, 1000, 30_000))


@case()
def sort() -> Pair:
    return on_both(lambda xp, a: xp.sort(a), normal(10_000))


@case(1e-5)
def product() -> Pair:
    return on_both(lambda _, a, b: a @ b, normal(65, 130), normal(130, 47))


@case(1e-10)
def linear_system() -> Pair:
    return on_both(
        lambda xp, a, b: xp.linalg.solve(a, b), normal(40, 40, dtype="float64"), normal(40, dtype="float64")
    )


@case(1e-5)
def fft_of_complex_rows() -> Pair:
    return on_both(lambda xp, a: xp.fft.fft(a), normal(8, 2048).view("complex64"))


@case(1e-12)
def fft_of_a_prime_length() -> Pair:
    return on_both(lambda xp, a: xp.fft.fft(a), normal(2 * 211, dtype="float64").view("complex128"))


@case(1e-12)
def fft_of_a_real_image() -> Pair:
    return on_both(lambda xp, a: xp.fft.rfft2(a), normal(60, 64, dtype="float64"))


@case(1e-5)
def fft_and_back() -> Pair:
    a = normal(4096)
    return cp.fft.irfft(cp.fft.rfft(cp.asarray(a))).get(), a


@case()
def raw_kernel_on_a_stream() -> Pair:
    source = 'extern "C" __global__ void squares(int *out) { int i = blockIdx.x * blockDim.x + threadIdx.x; out[i] = i * i; }'
    with cp.cuda.Stream(non_blocking=True):
        out = cp.empty(1024, dtype="int32")
        cp.RawKernel(source, "squares")((8,), (128,), (out,))
        return out.get(), np.arange(1024) ** 2


if __name__ == "__main__":
    main()
