"""What a frame's pixels may be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnspeckleError

Pixels = NDArray[Any]  # uint8 or uint16, (H, W) grey or (H, W, 3) RGB
Floats = NDArray[Any]  # float32; the stubs of NumPy and OpenCV lose the type at every step

MAX_SIDE = 8192


def check_size(width: int, height: int, origin: object = "the frame") -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise UnspeckleError(
            f"{origin} is {width}×{height}, outside the limits of 1×1 to {MAX_SIDE}×{MAX_SIDE}; crop it to the scan"
        )


def checked(frame: object) -> Pixels:
    """The frame in row order, or an error that says what is wrong with it."""
    if not isinstance(frame, np.ndarray):
        remedy = "for tensors, use unspeckle.transforms.Despeckle()"
        raise UnspeckleError(f"a frame must be a NumPy array, not {type(frame).__name__}; {remedy}")
    if frame.dtype not in (np.uint8, np.uint16):
        remedy = (
            "give echoes to unspeckle.b_mode(echoes)" if frame.dtype.kind == "c" else "use frame.astype(numpy.uint8)"
        )
        raise UnspeckleError(f"a frame must be uint8 or uint16, not {frame.dtype}; {remedy}")
    if frame.ndim != 2 and (frame.ndim != 3 or frame.shape[2] != 3):
        remedy = "despeckle.video(frames) takes a cine, and unspeckle.transforms.Despeckle() takes (..., C, H, W)"
        if frame.ndim == 3 and frame.shape[2] in (1, 4):
            remedy = "give frame[..., 0]" if frame.shape[2] == 1 else "give frame[..., :3]"
        raise UnspeckleError(f"a frame's shape must be (H, W) or (H, W, 3), not {frame.shape}; {remedy}")
    check_size(frame.shape[1], frame.shape[0])
    return np.ascontiguousarray(frame)


@dataclass(frozen=True)
class Layout:
    """All that a runtime must know of a frame to compile for it."""

    height: int
    width: int
    channels: int
    bits: int

    @classmethod
    def of(cls, frame: Pixels) -> "Layout":
        return cls(frame.shape[0], frame.shape[1], 1 if frame.ndim == 2 else 3, 8 * frame.itemsize)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width) if self.channels == 1 else (self.height, self.width, self.channels)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.bits // 8}")

    @property
    def white(self) -> int:
        return (1 << self.bits) - 1

    @property
    def nbytes(self) -> int:
        return self.height * self.width * self.channels * self.bits // 8


def same_pixels(one: Pixels, other: Pixels) -> bool:
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return False
    # A few rows tell most frames apart.
    return np.array_equal(one[::32], other[::32]) and np.array_equal(one, other)
