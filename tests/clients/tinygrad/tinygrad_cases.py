"""tinygrad's tensors against NumPy."""
# mypy: disable-error-code="import-not-found"

from typing import Any

import numpy as np
from numpy_judge import RANDOM, case, main, normal
from tinygrad import Device, Tensor, TinyJit, dtypes

Pair = tuple[Any, Any]


@case(1e-5)
def elementwise() -> Pair:
    a = normal(1000, 37)
    x = Tensor(a)
    expected = np.exp(a) + np.sin(a) * np.tanh(a) - np.sqrt(np.abs(a))
    return (x.exp() + x.sin() * x.tanh() - x.abs().sqrt()).numpy(), expected


@case(1e-5)
def reduction() -> Pair:
    a = normal(33, 4099)
    return (Tensor(a).sum(axis=1) + Tensor(a).max()).numpy(), a.sum(axis=1, dtype="float64") + a.max()


@case()
def integer_scan() -> Pair:
    a = RANDOM.integers(-1000, 1000, 3000, dtype="int32")
    return Tensor(a).cumsum().numpy(), a.cumsum()


@case()
def sort() -> Pair:
    a = normal(16)
    return Tensor(a).sort()[0].numpy(), np.sort(a)


@case(1e-5)
def product() -> Pair:
    a, b = normal(65, 130), normal(130, 47)
    return (Tensor(a) @ Tensor(b)).numpy(), a.astype("float64") @ b


@case(1e-5)
def product_on_matrix_cores() -> Pair:
    a, b = normal(128, 256, dtype="float16"), normal(256, 64, dtype="float16")
    return Tensor(a).matmul(Tensor(b), dtype=dtypes.float32).numpy(), a.astype("float64") @ b


@case(1e-5)
def convolution() -> Pair:
    images, filters = normal(2, 3, 20, 20), normal(8, 3, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), axis=(2, 3))
    return Tensor(images).conv2d(Tensor(filters)).numpy(), np.einsum("ncyxij,fcij->nfyx", windows, filters)


@case(1e-5)
def attention() -> Pair:
    q, k, v = (normal(2, 4, 48, 16) for _ in range(3))
    weights = np.exp(q @ k.swapaxes(2, 3) / 4)
    expected = weights / weights.sum(3, keepdims=True) @ v
    return Tensor(q).scaled_dot_product_attention(Tensor(k), Tensor(v)).numpy(), expected


@case()
def random_numbers() -> Pair:
    def draw(device: str) -> Any:
        Tensor.manual_seed(5)
        return Tensor.rand(100, device=device).numpy()

    # tinygrad's own interpreter is the judge of this one.
    return draw("HIP"), draw("PYTHON")


@case(1e-4)
def gradient_descent_under_the_jit() -> Pair:
    inputs, labels, expected = normal(64, 8), normal(64, 1), normal(8, 1)
    x, y, weights = (Tensor(array.copy()).realize() for array in (inputs, labels, expected))

    def step() -> None:
        (gradient,) = (x @ weights - y).square().mean().gradient(weights)
        weights.assign(weights - 0.1 * gradient).realize()

    jitted = TinyJit(step)
    for _ in range(6):
        jitted()
        expected = expected - 0.1 * 2 / 64 * inputs.T @ (inputs @ expected - labels)
    return weights.numpy(), expected


if __name__ == "__main__":
    assert Device.DEFAULT == "HIP"
    main()
