"""How numba compiles our inner loops. Importing a `loops` module compiles it, or loads it from numba's cache."""

from typing import Any

from numba import types

# Without the GIL, so that a plain thread pool runs them in parallel. numba's own pool aborts the process when two
# threads use it at once, as a live run's trials do.
OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "fastmath": True, "error_model": "numpy"}


def given(dtype: Any, dimensions: int = 2) -> Any:
    """An input in row order. Frames from a socket cannot be written to, which numba takes for another type."""
    return types.Array(dtype, dimensions, "C", readonly=True)
