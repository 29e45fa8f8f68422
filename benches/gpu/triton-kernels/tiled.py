"""The kernels, as a Triton user writes them for sizes that are multiples of the tiles."""
# mypy: disable-error-code="import-not-found, untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
) -> None:
    # Neighbouring programs take a band of tiles column by column, so that they share their factors in the cache.
    BAND: tl.constexpr = 8
    in_band = BAND * (size // N)
    first = tl.program_id(0) // in_band * BAND
    height = min(size // M - first, BAND)
    i = (first + tl.program_id(0) % in_band % height) * M + tl.arange(0, M)
    j = tl.program_id(0) % in_band // height * N + tl.arange(0, N)
    k = tl.arange(0, K)
    left, right = a + i[:, None] * size + k[None, :], b + k[:, None] * size + j[None, :]
    total = tl.zeros((M, N), tl.float32)
    for _ in range(size // K):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += K
        right += K * size
    tl.store(out + i[:, None] * size + j[None, :], total.to(tl.float16))


@triton.jit
def attention(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    out: tl.tensor,
    size: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
) -> None:
    """Flash attention with no mask, for heads of width K. A program takes M queries, and N keys at a time."""
    SCALE: tl.constexpr = 1.4426950408889634 / K**0.5
    head = tl.program_id(0) // (size // M) * size * K
    j, k = tl.arange(0, N), tl.arange(0, K)
    rows = (tl.program_id(0) * M + tl.arange(0, M))[:, None] * K + k[None, :]
    key, value = keys + head + j[None, :] * K + k[:, None], values + head + j[:, None] * K + k[None, :]
    query = tl.load(queries + rows)
    highest = tl.full((M,), float("-inf"), tl.float32)
    weight = tl.zeros((M,), tl.float32)
    total = tl.zeros((M, K), tl.float32)
    for _ in range(size // N):
        scores = tl.dot(query, tl.load(key))
        raised = tl.maximum(highest, tl.max(scores, 1) * SCALE)
        shares, fading = tl.exp2(scores * SCALE - raised[:, None]), tl.exp2(highest - raised)
        total = tl.dot(shares.to(tl.float16), tl.load(value), total * fading[:, None])
        highest, weight = raised, weight * fading + tl.sum(shares, 1)
        key += N * K
        value += N * K
    tl.store(out + rows, (total / weight[:, None]).to(tl.float16))
