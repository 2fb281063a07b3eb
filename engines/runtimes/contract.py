"""What every runtime computes.

A network maps (1, 1, H, W) luma from 0 to 1 to the same, with H and W multiples of STRIDE.
Around it, with Y the frame's luma and c each of its channels:

    change = (network(Y) − Y) · strength · tissue
    c'     = c + change · (c + TINT_FLOOR) / (Y + TINT_FLOOR)

So luma moves by exactly `change`, a tint keeps its hue, and grey stays grey.
"""

from typing import Protocol

import numpy as np

from ..arrays import Layout, Pixels

STRIDE = 32
LUMA = (0.299, 0.587, 0.114)
TINT_FLOOR = 1 / 16  # near black the ratio of channels is only codec noise


class Runtime(Protocol):
    name: str

    def prepare(self, layout: Layout) -> None:
        """Compiles and warms up, so that the first frame of this layout is as quick as any."""

    def run(self, frame: Pixels, strength: float, tissue: Pixels | None) -> Pixels:
        """A new array like `frame`. `tissue` is (H, W) uint8: 0 keeps a pixel exact, 255 filters it fully."""


def padded(side: int) -> int:
    return side + -side % STRIDE


def mirrored_indices(side: int) -> Pixels:
    """Which row or column fills each place of the padded side."""
    return np.pad(np.arange(side, dtype=np.int32), (0, padded(side) - side), "reflect")
