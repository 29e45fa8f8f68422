"""Writes a model of TinyLlama's shape, with random Q4_0 weights and no tokenizer: random_model.py FILE LAYERS.

With 22 layers it has 1.1 billion weights. A GPU's machine seldom has the `gguf` package, so this needs only NumPy.
"""
# mypy: disable-error-code="import-not-found"

import struct
import sys
from typing import Any

import numpy as np

WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 2048, 5632, 32, 4, 32000
# GGUF's codes for the types of values, and of tensors.
U32, F32, STRING = 4, 6, 8
F32_TENSOR, Q4_0_TENSOR = 0, 2
ALIGNMENT = 32
Q4_0_BLOCK = np.dtype([("scale", "<f2"), ("nibbles", "u1", 16)])


def string(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def setting(name: str, value: float | str) -> bytes:
    if isinstance(value, str):
        return string(name) + struct.pack("<I", STRING) + string(value)
    return string(name) + (
        struct.pack("<II", U32, value) if isinstance(value, int) else struct.pack("<If", F32, value)
    )


def shapes(layers: int) -> dict[str, tuple[int, ...]]:
    """The length of a row comes first."""
    keys = WIDTH // HEADS * KEY_HEADS
    layer = {
        "attn_norm": (WIDTH,),
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (WIDTH, keys),
        "attn_v": (WIDTH, keys),
        "attn_output": (WIDTH, WIDTH),
        "ffn_norm": (WIDTH,),
        "ffn_gate": (WIDTH, HIDDEN),
        "ffn_up": (WIDTH, HIDDEN),
        "ffn_down": (HIDDEN, WIDTH),
    }
    ends = {"token_embd": (WIDTH, VOCABULARY), "output_norm": (WIDTH,), "output": (WIDTH, VOCABULARY)}
    return ends | {f"blk.{index}.{name}": shape for index in range(layers) for name, shape in layer.items()}


def main(path: str, layers: int) -> None:
    settings: dict[str, float | str] = {
        "general.architecture": "llama",
        "tokenizer.ggml.model": "none",
        "llama.vocab_size": VOCABULARY,
        "llama.context_length": 2048,
        "llama.block_count": layers,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": HIDDEN,
        "llama.attention.head_count": HEADS,
        "llama.attention.head_count_kv": KEY_HEADS,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
    }
    random = np.random.default_rng(1)
    blocks = np.frombuffer(
        bytearray(random.bytes(WIDTH * VOCABULARY // 32 * Q4_0_BLOCK.itemsize)), Q4_0_BLOCK
    )
    blocks["scale"] = random.uniform(-0.005, 0.005, len(blocks))

    header = b"GGUF" + struct.pack("<IQQ", 3, len(shapes(layers)), len(settings))
    header += b"".join(setting(name, value) for name, value in settings.items())
    tensors: list[Any] = []
    for name, shape in shapes(layers).items():
        kind = F32_TENSOR if len(shape) == 1 else Q4_0_TENSOR
        offset = sum(tensor.nbytes for tensor in tensors)
        header += string(f"{name}.weight") + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset
        )
        tensors.append(np.ones(shape, "<f4") if kind == F32_TENSOR else blocks[: np.prod(shape) // 32])
    with open(path, "wb") as file:
        file.writelines([header, bytes(-len(header) % ALIGNMENT), *tensors])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
