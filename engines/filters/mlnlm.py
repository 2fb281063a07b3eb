"""The maximum-likelihood filter for u = v + √v·n, local and non-local."""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..pixels.arrays import Floats, Pixels
from .bands import Bands
from .contract import Filter
from .loops import LANES, pearson_means
from .noise import estimate_noise
from .ranges import check_ranges

BLACK_GUARD = 32.0  # grey levels added under the Pearson distance; log compression leaves dark speckle strong
MEAN_WINDOW = 41
CACHE_LINE_BYTES = 64


def most_likely(mean_square: Floats, variance: float) -> Floats:
    """Equations A.3 and A.7, where `variance` is that of n. In this form they hold at 0 too."""
    return np.asarray(np.sqrt(np.maximum(mean_square, 0) + variance**2 / 4) - variance / 2, np.float32)


def _aligned(rows: int, columns: int) -> Floats:
    """NumPy's own large arrays start in mid cache line, so that every other vector load would straddle two."""
    spare = np.empty(rows * columns + 16, np.float32)
    start = -spare.ctypes.data % CACHE_LINE_BYTES // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


def _variance_of_n(image: Floats, tissue: Pixels | None) -> float:
    noise = estimate_noise(image, tissue)
    return noise.sigma**2 / max(noise.grey, 1)


def _estimate(image: Floats, mean_square: Floats, variance: float) -> Floats:
    """Where there is less spread than the model expects, as in fluid, its correction would darken the image."""
    mean = cv2.blur(image, (7, 7))
    local_variance = (cv2.blur(image * image, (7, 7)) - mean * mean).clip(0) / (mean + 1e-3)
    return most_likely(mean_square, np.minimum(4 * local_variance, variance))


class LocalLikelihood(Filter, frozen=True, tag="mlnlm-local"):
    radius: int = 3

    def __post_init__(self) -> None:
        check_ranges(self, {"radius": (1, 15)})

    def __call__(self, image: Floats, tissue: Pixels | None, bands: Bands) -> Floats:
        mean_square = cv2.blur(image * image, (2 * self.radius + 1,) * 2)
        return _estimate(image, mean_square, _variance_of_n(image, tissue))


class NonLocalLikelihood(Filter, frozen=True, tag="mlnlm"):
    patch_radius: int = 4
    search_radius: int = 10
    smoothing: float = 1.05  # h, in units of σ for each pixel of the patch

    def __post_init__(self) -> None:
        check_ranges(self, {"patch_radius": (0, 15), "search_radius": (1, 20), "smoothing": (0.1, 10)})

    def __call__(self, image: Floats, tissue: Pixels | None, bands: Bands) -> Floats:
        variance = _variance_of_n(image, tissue)
        if variance < 1e-3:
            return image
        h_squared = self.smoothing**2 * variance * (2 * self.patch_radius + 1) ** 2
        estimate = _estimate(image, self.mean_square(image, h_squared, bands), variance)
        # Dividing by b favours bright patches, which would lift strong speckle by several grey levels.
        given, found = (cv2.blur(plane, (MEAN_WINDOW, MEAN_WINDOW)) + 1 for plane in (image, estimate))
        return np.asarray(np.minimum(estimate * given / found, 255))

    def mean_square(self, image: Floats, h_squared: float, bands: Bands) -> Floats:
        height, width = image.shape
        margin = self.patch_radius + self.search_radius
        strip = math.ceil(width / LANES)
        padded = np.pad(image, ((margin, margin), (margin, margin + strip * LANES - width)), "reflect")
        # As (row, column within a strip, strip), each strip with its margins.
        view = sliding_window_view(padded, strip + 2 * margin, 1)[:, ::strip].swapaxes(1, 2)
        rows, columns = view.shape[:2]
        strips, scales = _aligned(rows, columns * LANES), _aligned(rows, columns * LANES)
        means = _aligned(height, strip * LANES)
        strips.reshape(view.shape)[:] = view
        np.divide(np.float32(1 / h_squared), np.add(strips, np.float32(BLACK_GUARD), scales), scales)
        bands.run(pearson_means, height, strips, scales, self.patch_radius, self.search_radius, means)
        return means.reshape(height, strip, LANES).swapaxes(1, 2).reshape(height, -1)[:, :width]
