"""Checks and times one of the kernels that for_amd.py has compiled: on_lazyhip.py FILE.json."""
# mypy: disable-error-code="import-not-found"

import ctypes
import json
import os
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from measuring import gpu_turn, median_seconds, print_rate
from problems import PROBLEMS, SIZE, Tiles

library = ctypes.CDLL("libamdhip64.so.7")
library.hipGetErrorName.restype = ctypes.c_char_p


def hip(name: str, *arguments: object) -> None:
    if status := getattr(library, f"hip{name}")(*arguments):
        sys.exit(f"hip{name}: {library.hipGetErrorName(status).decode()}")


def created(name: str, *arguments: object) -> c_void_p:
    result = c_void_p()
    hip(name, byref(result), *arguments)
    return result


class Event:
    def __init__(self) -> None:
        self.handle = created("EventCreate")

    def record(self) -> None:
        hip("EventRecord", self.handle, None)

    def synchronize(self) -> None:
        hip("EventSynchronize", self.handle)

    def elapsed_time(self, end: "Event") -> float:
        milliseconds = c_float()
        hip("EventElapsedTime", byref(milliseconds), self.handle, end.handle)
        return milliseconds.value


def upload(array: Any) -> c_void_p:
    address = created("Malloc", c_size_t(array.nbytes))
    hip("MemcpyHtoD", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    return address


def main(path: Path) -> None:
    built = json.loads(path.read_text())
    os.environ["LAZYHIP_ARCH"] = built["target"]
    problem, tiles = PROBLEMS[built["problem"]](), Tiles(*built["tiles"])
    out = np.full_like(problem.inputs[0], np.nan)

    def launch() -> None:
        shape = (problem.programs(tiles), 1, 1, built["threads"], 1, 1)
        hip("ModuleLaunchKernel", function, *shape, built["shared"], None, parameters, None)

    with gpu_turn():
        module = created("ModuleLoad", bytes(path.with_suffix(".hsaco")))
        function = created("ModuleGetFunction", module, built["problem"].encode())
        tensors = [upload(array) for array in [*problem.inputs, out]]
        # Triton adds two pointers to scratch memory, which these kernels do not use.
        arguments: list[c_void_p | c_int] = [*tensors, c_int(SIZE), c_void_p(), c_void_p()]
        parameters = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        launch()
        hip("MemcpyDtoH", c_void_p(out.ctypes.data), tensors[-1], c_size_t(out.nbytes))
    problem.check(out)
    print_rate(problem.name, built["target"], str(tiles), problem.operations, median_seconds(launch, Event))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
