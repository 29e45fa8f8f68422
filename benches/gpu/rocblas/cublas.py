"""Times cuBLAS, through PyTorch, on the products of gemm.cpp: cublas.py "f16 TN 4096"..."""
# mypy: disable-error-code="import-not-found"

import sys

import torch
from measuring import gpu_turn, median_seconds_in_torch, print_rate


def measure(problem: str) -> None:
    element, transpositions, digits = problem.split()
    size, dtype = int(digits), {"f32": torch.float32, "f16": torch.float16}[element]
    with gpu_turn():
        a, b, c = (torch.empty(size, size, dtype=dtype, device="cuda").uniform_(-1, 1) for _ in range(3))
        # PyTorch stores by rows, so it asks cuBLAS for the product of its second factor and its first.
        second = a.T if transpositions == "TN" else a
        torch.matmul(b, second, out=c)
        torch.cuda.synchronize()
    seconds = median_seconds_in_torch(lambda: torch.matmul(b, second, out=c))
    print_rate(problem, "peer", "", 2 * size**3, seconds)


if __name__ == "__main__":
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    for argument in sys.argv[1:]:
        measure(argument)
