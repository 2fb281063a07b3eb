"""The grain of real scanners, measured in even tissue and drawn afresh for simulated scenes.

Vendors filter their pictures in ways that no simulator knows. Only the spectrum is borrowed,
with random phases, so no real structure is ever taught as noise.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ..engines.arrays import Floats, Pixels
from ..stream.simulation.fields import blur

WINDOW = 64
WINDOWS_PER_SCAN = 10
TISSUE_SCALE_PX = 8.0  # what varies more slowly than this is anatomy


def grain_filters(scans: Sequence[Pixels]) -> list[Floats]:
    """Kernels that turn unit white noise into the grain of each scan's most even windows."""
    taper = np.outer(*[np.hanning(WINDOW)] * 2)
    taper /= np.linalg.norm(taper)
    kernels = []
    for scan in scans:
        for texture in _even_windows(scan):
            power = np.fft.fftshift(abs(np.fft.fft2(texture * taper)) ** 2).astype(np.float32)
            amplitude = np.fft.ifftshift(np.sqrt(blur(power, 1.2, 1.2)))
            kernels.append(np.fft.fftshift(np.fft.ifft2(amplitude).real).astype(np.float32))
    return kernels


def _even_windows(scan: Pixels) -> list[Floats]:
    grey = scan.astype(np.float32)
    texture = grey - blur(grey, TISSUE_SCALE_PX, TISSUE_SCALE_PX)
    coarse = blur(texture, 2.5, 2.5)
    found = []
    for top in range(0, scan.shape[0] - WINDOW + 1, WINDOW // 2):
        for left in range(0, scan.shape[1] - WINDOW + 1, WINDOW // 2):
            box = np.s_[top : top + WINDOW, left : left + WINDOW]
            spread = texture[box].std()
            if spread < 2 or np.mean((scan[box] < 3) | (scan[box] > 250)) > 0.01:
                continue
            # Lines, spots and edges give heavy tails, which speckle lacks.
            if np.mean(texture[box] ** 4) / spread**4 < 3.8:
                found.append((coarse[box].std() / spread, top, left, texture[box]))
    return [window for *_, window in sorted(found)[:WINDOWS_PER_SCAN]]


def draw_grain(rng: Generator, kernel: Floats, shape: tuple[int, ...]) -> Floats:
    margin = WINDOW // 2
    white = rng.standard_normal((shape[0] + WINDOW, shape[1] + WINDOW), np.float32)
    return np.asarray(cv2.filter2D(white, -1, kernel)[margin:-margin, margin:-margin], np.float32)
