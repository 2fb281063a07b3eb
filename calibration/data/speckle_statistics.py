"""What speckle looks like in even tissue: its strength, size and skew. Real and simulated scans are measured alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur

WINDOW = 64
TISSUE_SCALE_PX = 8.0  # what varies more slowly than this is anatomy
MOST_LAYERING = 0.2  # of even tissue
FAINTEST_TEXTURE = 2  # grey levels, as are the next two
CLIPPED_BELOW, CLIPPED_ABOVE = 3, 250
MOST_KURTOSIS = 3.8  # of speckle without skew. A Gaussian has 3.
_FINEST = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6  # unit gain for white noise


@dataclass(frozen=True)
class Window:
    top: int
    left: int
    grey: float
    texture: Floats  # less its local mean
    unevenness: float


def even_windows(
    scan: Pixels, most: int, tissue: Pixels | None = None, scale_px: float = TISSUE_SCALE_PX, most_clipped: float = 0.01
) -> list[Window]:
    """Speckle and nothing else, best first. Many scans have none."""
    windows = plain_windows(scan, tissue, scale_px, most_clipped)
    return list(islice((window for window in windows if layering(window.texture)[0] < MOST_LAYERING), most))


def plain_windows(
    scan: Pixels, tissue: Pixels | None = None, scale_px: float = TISSUE_SCALE_PX, most_clipped: float = 0.01
) -> list[Window]:
    """Those without a lone line, spot or edge, the finest first. Fascia and muscle are among them."""
    grey = scan.astype(np.float32)
    texture = grey - blur(grey, scale_px, scale_px)
    coarse = blur(texture, 0.3125 * scale_px, 0.3125 * scale_px)
    found = []
    for top in range(0, scan.shape[0] - WINDOW + 1, WINDOW // 2):
        for left in range(0, scan.shape[1] - WINDOW + 1, WINDOW // 2):
            box = np.s_[top : top + WINDOW, left : left + WINDOW]
            spread = texture[box].std()
            if spread < FAINTEST_TEXTURE or _clipped_share(scan[box]) > most_clipped:
                continue
            if _has_light_tails(texture[box]) and (tissue is None or tissue[box].all()):
                found.append(Window(top, left, float(grey[box].mean()), texture[box], coarse[box].std() / spread))
    return sorted(found, key=lambda window: window.unevenness)


def _clipped_share(pixels: Pixels) -> float:
    return float(np.mean((pixels < CLIPPED_BELOW) | (pixels > CLIPPED_ABOVE)))


def _has_light_tails(texture: Floats) -> bool:
    """Lines, spots and edges give heavy tails. Speckle lacks them, but for the dark one that its skew tells of."""
    squares = texture**2
    kurtosis = np.mean(squares * squares) / texture.std() ** 4
    return bool(kurtosis < MOST_KURTOSIS + 2 * min(skew(texture), 0) ** 2)


def layering(texture: Floats) -> tuple[float, float]:
    """How alike places are that lie several grains apart, in the direction where that is most, and its angle.

    It is near 0 for speckle of any size, and from 0.5 upwards for fascia, muscle and the edges of shadows. The angle
    is in radians.
    """
    side = len(texture)
    texture = texture - texture.mean()
    sums = np.fft.irfft2(abs(np.fft.rfft2(texture, (2 * side, 2 * side))) ** 2)
    reach_px = np.clip(4 * min(grain_px(texture, 0), grain_px(texture, 1)), 14, side / 2)
    turns = np.radians(np.arange(-87, 91, 3))
    lags = np.outer((0.85, 1, 1.15), reach_px * np.exp(1j * turns))
    down, across = np.rint(lags.imag).astype(int), np.rint(lags.real).astype(int)
    likeness = (sums[down, across] / ((side - abs(down)) * (side - across))).mean(0) / texture.var()
    return float(likeness.max()), float(turns[likeness.argmax()])


def skew(texture: Floats) -> float:
    """Raw speckle has a long dark tail, which compounding and vendors' filters shorten."""
    return float(np.mean(texture * texture * texture) / texture.std() ** 3)


def grain_px(texture: Floats, axis: int) -> float:
    """The full width at half height of the autocorrelation along an axis."""
    lines = np.moveaxis(texture, axis, 0)
    before = 1.0
    for lag in range(1, len(lines) // 2):
        now = float(np.mean(lines[lag:] * lines[:-lag]) / np.mean(lines**2))
        if now < 0.5:
            return 2 * (lag - (0.5 - now) / (before - now))
        before = now
    return float(len(lines))


def pixel_noise(texture: Floats) -> float:
    """The deviation of what changes from one pixel to the next both ways (Immerkær, 1996)."""
    return float(cv2.filter2D(texture, -1, _FINEST)[1:-1, 1:-1].std())


@dataclass(frozen=True)
class Statistics:
    grey: float
    spread: float
    axial_px: float
    lateral_px: float
    skew: float
    pixel_noise: float

    @classmethod
    def of(cls, windows: Sequence[Window]) -> "Statistics":
        """Medians over the windows."""
        rows = []
        for window in windows:
            texture = window.texture
            grain = (grain_px(texture, 0), grain_px(texture, 1))
            rows.append((window.grey, texture.std(), *grain, skew(texture), pixel_noise(texture)))
        return cls(*np.median(rows, axis=0).tolist())
