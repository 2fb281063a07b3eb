"""The grain of real scanners, measured in even tissue and drawn afresh for simulated scenes.

Vendors filter their pictures in ways that no simulator knows. Only the spectrum is borrowed,
with random phases, so no real structure is ever taught as noise.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur
from .speckle_statistics import WINDOW, Window, grain_px, plain_windows

WINDOWS_PER_SCAN = 10
WIDEST_GRAIN_PX, MOST_ELONGATED = 12, 3.5


def grain_filter(window: Window) -> Floats:
    """The kernel that turns unit white noise into this window's grain."""
    taper = np.outer(*[np.hanning(WINDOW)] * 2)
    power = np.fft.fftshift(abs(np.fft.fft2(window.texture * taper / np.linalg.norm(taper))) ** 2).astype(np.float32)
    amplitude = np.fft.ifftshift(np.sqrt(blur(power, 1.2, 1.2)))
    return np.fft.fftshift(np.fft.ifft2(amplitude).real).astype(np.float32)


def grain_filters(scans: Sequence[Pixels]) -> list[Floats]:
    windows = (window for scan in scans for window in plain_windows(scan)[:WINDOWS_PER_SCAN])
    return [grain_filter(window) for window in windows if is_grain(window)]


def is_grain(window: Window) -> bool:
    """Not fibres or layers, which must never be taught as noise."""
    lateral_px = grain_px(window.texture, 1)
    return lateral_px < min(WIDEST_GRAIN_PX, MOST_ELONGATED * grain_px(window.texture, 0))


def skewed(grain: Floats, skew: float) -> Floats:
    """Gaussian grain, bent to about this skew with its mean and spread kept."""
    spread = grain.std()
    bent = np.exp(grain * np.float32((skew / 3 or 1e-3) / spread))
    return np.asarray((bent - bent.mean()) * np.float32(np.copysign(spread / bent.std(), skew)))


def draw_grain(rng: Generator, kernel: Floats, shape: tuple[int, ...]) -> Floats:
    margin = WINDOW // 2
    white = rng.standard_normal((shape[0] + WINDOW, shape[1] + WINDOW), np.float32)
    return np.asarray(cv2.filter2D(white, -1, kernel)[margin:-margin, margin:-margin], np.float32)


def renewed_grain(
    rng: Generator, kernel: Floats, shape: tuple[int, ...], renewals: Sequence[float]
) -> Iterator[Floats]:
    """A grain, and after it one for each of the `renewals`, that has lost that share of its correlation."""
    grain = draw_grain(rng, kernel, shape)
    yield grain
    for renewal in renewals:
        # Speckle's correlation is the square of its echo's, so this renews it as fast as `scan` does.
        correlation = 1 - renewal
        grain = correlation * grain + math.sqrt(1 - correlation**2) * draw_grain(rng, kernel, shape)
        yield grain
