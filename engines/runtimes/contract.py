"""What every session computes, on the CPU or on a GPU. `reference.py` spells it out in plain NumPy.

    frame ─► masks ─► shrink ─► hide graphics ─► scan ─► estimator ─► estimate ─► enlarge ─► blend ─► result

A network maps (1, 1, H, W) luma from 0 to 1 to the same, with H and W multiples of STRIDE. With Y the frame's luma
and c each of its channels:

    estimate = steadied(network(scan))
    change   = (enlarged(estimate) − Y) · strength, in tissue only
    c'       = c + change · (c + TINT_FLOOR) / (Y + TINT_FLOOR)

So luma moves by exactly `change`, a tint keeps its hue, and grey stays grey. A network with memory makes its
estimate by the formulas of `memory/contract.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from ..masks.layout import ScreenLayout
from ..masks.mask import Mask
from ..pixels.arrays import Floats, Layout, Pixels
from ..pixels.scale import working_side

GPU_RUNTIME = "tensorrt"
FP32_RUNTIME = "openvino-fp32"  # the CPU, without bfloat16 even where it has that
STRIDE = 32
# Our export gives these names to a U-Net's first planes and to its last, which hold a value for each pixel of a cell.
UNET_STEM, UNET_CELLS = "unet_stem", "unet_cells"
UNET_CELL_PX = 4
TINT_FLOOR = 1 / 16  # near black the ratio of channels is only codec noise

EndStage = Callable[[str], None]  # notes that the stage of this name has ended


def untimed(stage: str) -> None:
    """For callers that do not time the stages."""


def padded(side: int) -> int:
    return side + -side % STRIDE


@dataclass(frozen=True)
class Geometry:
    """All that decides the sizes of a session's buffers."""

    area: Layout  # of the frame's box
    scale: float = 1.0
    spares_graphics: bool = True

    @property
    def working_size(self) -> tuple[int, int]:
        return working_side(self.area.height, self.scale), working_side(self.area.width, self.scale)

    @property
    def padded_size(self) -> tuple[int, int]:
        height, width = self.working_size
        return padded(height), padded(width)


@dataclass(frozen=True, eq=False)
class Job:
    """One frame, and all that a session must know to despeckle it."""

    frame: Pixels
    layout: ScreenLayout
    bits: int  # that the frame uses
    strength: float = 1.0
    may_use_past: bool = False  # if not, the result is that of a still
    is_cut: bool = True  # nothing that was found in the frame before holds for this one
    mask: Mask | None = None  # if another session has already made it, from this frame and layout
    end_stage: EndStage = untimed

    @property
    def white(self) -> int:
        return (1 << self.bits) - 1

    def geometry(self, scale: float = 1.0) -> Geometry:
        return Geometry(Layout.of(self.frame[self.layout.area.box.slices]), scale, self.layout.spares_graphics)


class Result(NamedTuple):
    pixels: Pixels  # the whole frame
    mask: Mask
    runtime: str


class Draft(NamedTuple):
    """A frame whose masks are made. They may show that it needs another scale, and then it is dropped."""

    mask: Mask
    finish: Callable[[], Result]  # only a finished frame becomes the session's past


class Session(Protocol):
    """One cine's buffers at one geometry. They hold its past."""

    def start(self, job: Job) -> Draft: ...

    def forget(self) -> None:
        """Drops the past, so that the next frame is a still whatever its job allows."""


@dataclass(frozen=True, eq=False)
class Scan:
    """What an estimator sees of a frame."""

    pixels: Pixels  # the luma at the working scale, without its graphics
    tissue: Pixels  # 0 or 255, over the same box at the frame's own scale
    white: int
    strength: float = 1.0  # at which the estimate is to be blended

    def padded(self) -> Pixels:
        """Mirrored up to a multiple of STRIDE, and no brighter than white."""
        height, width = self.pixels.shape
        pixels = cv2.copyMakeBorder(self.pixels, 0, -height % STRIDE, 0, -width % STRIDE, cv2.BORDER_REFLECT_101)
        if self.white.bit_length() < 8 * pixels.itemsize:
            np.minimum(pixels, self.white, out=pixels)
        return np.asarray(pixels)

    def image(self) -> Floats:
        """The same from 0 to 1, as a network takes it."""
        image = self.padded().astype(np.float32)
        image *= np.float32(1 / self.white)
        return image


class Estimator(Protocol):
    """The part of a CPU session from the scan to the estimate, with its past. A GPU's is `gpu/estimator.py`."""

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        """From 0 to 1, in row order and of the scan's size. It lasts until the next call.

        The first call has no past, whatever is allowed.
        """


class CpuRuntime(Protocol):
    name: str
    uses_bfloat16: bool

    def open(self, geometry: Geometry, *, wait: bool = True) -> Estimator:
        """A size that recurs compiles. Without `wait` that is done in the background, while frames run more slowly."""

    def prepare_for_any_shape(self) -> None:
        """Does now what opening without `wait` would otherwise have to."""
