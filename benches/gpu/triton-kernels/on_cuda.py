"""Checks and times a kernel as Triton compiles it for the card, in each configuration: on_cuda.py PROBLEM."""
# mypy: disable-error-code="import-not-found"

import sys
from functools import partial

import tiled
import torch
from measuring import gpu_turn, median_seconds_in_torch, print_rate
from problems import PROBLEMS, SIZE


def main(name: str) -> None:
    problem, launches = PROBLEMS[name](), {}
    with gpu_turn():
        inputs = [torch.from_numpy(array).cuda() for array in problem.inputs]
        out = torch.empty_like(inputs[0])
        for tiles in problem.for_all + problem.for_nvidia:
            kernel = getattr(tiled, name)[(problem.programs(tiles),)]
            options = {"num_warps": tiles.warps, "num_stages": tiles.stages}
            launches[tiles] = partial(kernel, *inputs, out, SIZE, tiles.m, tiles.n, tiles.k, **options)
            out.fill_(float("nan"))
            launches[tiles]()
            problem.check(out.cpu().numpy())
    for tiles, launch in launches.items():
        print_rate(problem.name, "peer", str(tiles), problem.operations, median_seconds_in_torch(launch))


if __name__ == "__main__":
    main(sys.argv[1])
