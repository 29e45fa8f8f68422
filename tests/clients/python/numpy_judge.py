"""For the clients in Python whose cases each give a result and what NumPy says it should be."""
# mypy: disable-error-code="import-not-found"

import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

Case = Callable[[], tuple[Any, Any]]
CASES: list[tuple[Case, float]] = []
RANDOM = np.random.default_rng(1)


def normal(*shape: int, dtype: str = "float32") -> Any:
    return RANDOM.standard_normal(shape).astype(dtype)


def case(tolerance: float = 0) -> Callable[[Case], None]:
    """Adds a case. The tolerance is relative to the largest expected value."""
    return lambda body: CASES.append((body, tolerance))


def passes(body: Case, tolerance: float) -> bool:
    try:
        actual, expected = body()
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), equal_nan=False
        )
    except Exception:  # noqa: BLE001 - whatever one case raises, the others still run.
        print(f"FAILED {body.__name__}\n{traceback.format_exc()}")
        return False
    return True


def main() -> None:
    """Runs the cases whose names have any word of the first argument."""
    words = sys.argv[1].split() or [""]
    results = [
        passes(body, tolerance) for body, tolerance in CASES if any(word in body.__name__ for word in words)
    ]
    print(f"{sum(results)} of {len(results)} cases agreed with NumPy")
    sys.exit(not (results and all(results)))
