"""What ../gpu_turn.h and ../median_launch.h do, for Python."""
# mypy: disable-error-code="import-not-found"

import fcntl
import os
import signal
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

WARM_UPS, SAMPLES = 3, 15


@contextmanager
def gpu_turn(alone: bool = False) -> Iterator[None]:
    with open(os.environ["GPU_LOCK"]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        signal.alarm(int(os.environ["LIMIT_SECONDS"]))
        try:
            yield
        finally:
            signal.alarm(0)


def median_seconds(
    launch: Callable[[], object], new_event: Callable[[], Any], delay: Callable[[], object] = lambda: None
) -> float:
    """The events are like PyTorch's."""
    with gpu_turn(alone=True):
        marks = [new_event() for _ in range(SAMPLES + 1)]
        delay()
        for _ in range(WARM_UPS):
            launch()
        for mark in marks:
            launch()
            mark.record()
        marks[-1].synchronize()
        return float(statistics.median(start.elapsed_time(end) for start, end in pairwise(marks))) / 1000


def median_seconds_in_torch(launch: Callable[[], object]) -> float:
    """PyTorch can take longer to launch a kernel than it runs, so the launches queue up behind a wait."""
    import torch

    return median_seconds(
        launch, lambda: torch.cuda.Event(enable_timing=True), lambda: torch.cuda._sleep(10**7)
    )


def print_rate(problem: str, side: str, variant: str, operations: int, seconds: float) -> None:
    """A line for rates.awk."""
    print(f"{problem}\t{side}\t{variant}\t{operations / seconds / 1e12:.4g}", flush=True)
