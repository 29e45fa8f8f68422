"""Compiles each kernel in each configuration, with no device: for_amd.py FOLDER TARGET..."""
# mypy: disable-error-code="import-not-found"

import json
import sys
from pathlib import Path

import tiled
import triton
from problems import PROBLEMS, Tiles
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# What Triton's launcher finds out about such arguments, and compiles for.
ALIGNED = [["tt.divisibility", 16]]
SMALL_TENSOR = [*ALIGNED, ["tt.pointer_range", 32]]


def build(folder: Path, problem: str, target: str, tiles: Tiles) -> None:
    kernel, lanes = getattr(tiled, problem), 64 if target.startswith("gfx9") else 32
    tensors = kernel.arg_names[: kernel.arg_names.index("size")]
    constants = {"M": tiles.m, "N": tiles.n, "K": tiles.k}
    signature = dict.fromkeys(tensors, "*fp16") | {"size": "i32"} | dict.fromkeys(constants, "constexpr")
    facts = {(index,): SMALL_TENSOR for index in range(len(tensors))} | {(len(tensors),): ALIGNED}
    options = {"num_warps": tiles.warps, "num_stages": tiles.stages, "matrix_instr_nonkdim": tiles.mfma}
    source = ASTSource(kernel, signature, constants, facts)
    compiled = triton.compile(source, GPUTarget("hip", target, lanes), options)
    path = folder / f"{problem}-{target}-{tiles}.json"
    path.with_suffix(".hsaco").write_bytes(compiled.asm["hsaco"])
    launch = {"threads": tiles.warps * lanes, "shared": compiled.metadata.shared}
    path.write_text(json.dumps({"problem": problem, "target": target, "tiles": tiles} | launch))


def main(folder: str, *targets: str) -> None:
    for name, problem in PROBLEMS.items():
        for target in targets:
            for tiles in problem.for_all + problem.for_cdna * target.startswith("gfx9"):
                build(Path(folder), name, target, tiles)


if __name__ == "__main__":
    main(*sys.argv[1:])
