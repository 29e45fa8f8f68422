"""The inputs of each kernel, its right answers, and the configurations that each side may choose from."""
# mypy: disable-error-code="import-not-found"

import os
from typing import Any, NamedTuple

import numpy as np

SIZE = int(os.environ.get("SIZE", "4096"))
HEADS, WIDTH = max(SIZE // 128, 2), 64


class Tiles(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int = 2
    # The side of the MFMA instruction, where 0 leaves it to Triton.
    mfma: int = 0

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}-w{self.warps}-s{self.stages}" + f"-mfma{self.mfma}" * (
            self.mfma > 0
        )


def random_halves(*shape: int) -> Any:
    return (np.random.default_rng(1).random(shape, np.float32) * 2 - 1).astype(np.float16)


def require_close(got: Any, expected: Any, tolerance: float) -> None:
    """The tolerance is a share of the usual size of what is expected."""
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * expected.std(), equal_nan=False)


class Matmul:
    name = f"matmul, f16, {SIZE}"
    operations = 2 * SIZE**3
    for_all = (
        Tiles(64, 64, 64, 4),
        Tiles(128, 64, 32, 4),
        Tiles(128, 128, 32, 4),
        Tiles(128, 128, 64, 4),
        Tiles(128, 128, 64, 8),
        Tiles(256, 128, 32, 8),
    )
    for_cdna = (Tiles(128, 128, 64, 4, mfma=16), Tiles(128, 128, 64, 8, mfma=16))
    for_nvidia = (
        Tiles(128, 256, 64, 8, 3),
        Tiles(256, 128, 64, 8, 4),
        Tiles(128, 128, 64, 4, 3),
        Tiles(128, 128, 32, 4, 4),
    )

    def __init__(self) -> None:
        self.inputs = list(random_halves(2, SIZE, SIZE))

    def programs(self, tiles: Tiles) -> int:
        return SIZE // tiles.m * (SIZE // tiles.n)

    def check(self, out: Any) -> None:
        """Freivalds's check, which every result enters."""
        a, b = (factor.astype(np.float32) for factor in self.inputs)
        signs = np.random.default_rng(2).choice(np.array([-1, 1], np.float32), SIZE)
        require_close(out.astype(np.float32) @ signs, a @ (b @ signs), 2e-3)


class Attention:
    name = f"attention, f16, {HEADS} heads of {SIZE} x {WIDTH}"
    operations = 4 * HEADS * SIZE**2 * WIDTH
    for_all = (
        Tiles(64, 32, WIDTH, 4, 1),
        Tiles(64, 64, WIDTH, 4, 1),
        Tiles(128, 32, WIDTH, 4, 1),
        Tiles(128, 64, WIDTH, 4, 1),
        Tiles(128, 64, WIDTH, 8, 1),
        Tiles(128, 64, WIDTH, 4),
    )
    for_cdna = (Tiles(64, 64, WIDTH, 4, 1, mfma=16), Tiles(128, 64, WIDTH, 4, 1, mfma=16))
    for_nvidia = (
        Tiles(64, 64, WIDTH, 4, 3),
        Tiles(128, 64, WIDTH, 4, 3),
        Tiles(128, 64, WIDTH, 8, 3),
        Tiles(128, 128, WIDTH, 8, 3),
    )

    def __init__(self) -> None:
        queries, keys, values = random_halves(3, HEADS, SIZE, WIDTH)
        # With small scores the weights would be nearly equal, and would hide mistakes.
        self.inputs = [queries * 8, keys, values]

    def programs(self, tiles: Tiles) -> int:
        return HEADS * SIZE // tiles.m

    def check(self, out: Any) -> None:
        """Some queries of each head. A prime step meets every row of a tile."""
        for head in range(HEADS):
            queries, keys, values = (array[head].astype(np.float32) for array in self.inputs)
            rows = slice(head, None, 31)
            shares = np.exp(queries[rows] @ keys.T / WIDTH**0.5)
            require_close(out[head, rows], shares @ values / shares.sum(1, keepdims=True), 2e-2)


PROBLEMS: dict[str, type[Matmul | Attention]] = {"matmul": Matmul, "attention": Attention}
