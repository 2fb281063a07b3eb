"""Takes frames of floats through the 16-bit path. Only the change is rounded, to 1/65535."""

import numpy as np

from ..errors import UnspeckleError
from .arrays import Pixels, checked

_WHITE = 65535
OVERSHOOT = 0.25  # beyond 0 and 1, as cubic resizing leaves it


def as_integers(frame: Pixels, bits: int | None) -> tuple[Pixels, int | None]:
    """A new array, and its declared depth."""
    if not (isinstance(frame, np.ndarray) and frame.dtype.kind == "f"):
        return checked(frame).copy(), bits
    low, high = (frame.min(), frame.max()) if frame.size else (0, 0)
    if not (np.isfinite(low) and np.isfinite(high)):
        raise UnspeckleError("a frame must not hold NaN or infinity; fill those in with numpy.nan_to_num(frame)")
    if low < -OVERSHOOT or high > 1 + OVERSHOOT:
        raise UnspeckleError(
            f"a frame of floats must run from 0 to 1, not from {low:.4g} to {high:.4g}; divide grey levels by 255, "
            "despeckle before normalising, and give echoes to unspeckle.b_mode(echoes) first"
        )
    return checked(np.rint(frame.clip(0, 1).astype(np.float32) * _WHITE).astype(np.uint16)), 16


def like(given: Pixels, integers: Pixels, result: Pixels) -> Pixels:
    """A new array of the given type, in which whatever was not filtered is exact."""
    if given.dtype.kind != "f":
        return result.copy()
    moved = (given.clip(0, 1) + (result.astype(np.float32) - integers) / _WHITE).clip(0, 1)
    return np.where(result == integers, given, moved).astype(given.dtype)
