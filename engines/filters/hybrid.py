"""The hybrid filter: guided, speckle-reducing bilateral twice, rotation-invariant bilateral non-local means, median.

Radii may be fractions, so that the picture does not jump when a predicted coefficient drifts.
"""

import math

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels
from .bands import Bands
from .contract import Filter
from .loops import guided_means
from .noise import Noise, estimate_noise
from .ranges import check_ranges

RANGES = {
    "epsilon": (1.0, 30_000.0),
    "window_radius": (0.1, 6.0),
    "first_spatial": (0.3, 2.5),
    "first_range": (0.05, 6.0),
    "second_spatial": (0.3, 2.5),
    "second_range": (0.05, 6.0),
    "search_radius": (1.0, 13.0),
    "patch_radius": (0.5, 6.0),
}
FEATURES = 5
H_PER_SIGMA = 0.55
MEAN_WEIGHT = 3  # of the patch means beside the centre pixels (Manjón et al., 2012)


def box_mean(image: Floats, radius: float) -> Floats:
    whole, fraction = int(radius), radius % 1
    inner, outer = (cv2.blur(image, (side, side)) for side in (2 * whole + 1, 2 * whole + 3))
    return np.asarray(cv2.addWeighted(inner, 1 - fraction, outer, fraction, 0))


def guided(image: Floats, radius: float, epsilon: float) -> Floats:
    """He's guided filter, with the image as its own guide."""
    mean = box_mean(image, radius)
    variance = np.maximum(box_mean(image * image, radius) - mean * mean, 0)
    slope = variance / (variance + np.float32(epsilon))
    return np.asarray(box_mean(slope, radius) * image + box_mean(mean - slope * mean, radius))


def nearness(sigma: float) -> Floats:
    """A Gaussian that fades out between 2σ and 2σ + 1."""
    reach = math.ceil(2 * sigma)
    distance = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])
    return np.asarray(np.exp(-0.5 * (distance / sigma) ** 2) * np.clip(2 * sigma + 1 - distance, 0, 1), np.float32)


def _means(values: Floats, one: Floats, other: Floats, sigma: float, bands: Bands) -> Floats:
    near = nearness(sigma)
    out = np.empty(values.shape, np.float32)
    margins = (len(near) // 2,) * 4
    padded = (cv2.copyMakeBorder(plane, *margins, cv2.BORDER_REFLECT_101) for plane in (values, one, other))
    bands.run(guided_means, len(out), *padded, near, out)
    return out


def square_chord_bilateral(image: Floats, spatial: float, tonal: float, bands: Bands) -> Floats:
    roots = np.sqrt(np.maximum(image, 0)) / np.float32(math.sqrt(2) * tonal)
    return _means(image, roots, np.zeros_like(image), spatial, bands)


def rotation_invariant_means(image: Floats, search: float, patch: float, h: float, bands: Bands) -> Floats:
    """Two patches are compared by their centres and their means, which turning them does not change."""
    scale = np.float32(1 / (2 * h))
    return _means(image, image * scale, box_mean(image, patch) * (scale * math.sqrt(MEAN_WEIGHT)), search / 2, bands)


class Hybrid(Filter, frozen=True, tag="hybrid"):
    """With its eight coefficients fixed."""

    epsilon: float
    window_radius: float
    first_spatial: float
    first_range: float
    second_spatial: float
    second_range: float
    search_radius: float
    patch_radius: float

    def __post_init__(self) -> None:
        check_ranges(self, RANGES)

    @classmethod
    def at(cls, place: Floats) -> "Hybrid":
        """From a point in the unit cube. Each axis spans a coefficient's range on a logarithmic scale."""
        lowest, highest = np.transpose(list(RANGES.values()))
        return cls(*np.clip(lowest * (highest / lowest) ** place, lowest, highest).tolist())

    def __call__(self, image: Floats, tissue: Pixels | None, bands: Bands) -> Floats:
        return self.given_noise(image, estimate_noise(image, tissue).sigma, bands)

    def given_noise(self, image: Floats, sigma: float, bands: Bands) -> Floats:
        if sigma < 0.1:
            return image
        smooth = guided(image, self.window_radius, self.epsilon)
        smooth = square_chord_bilateral(smooth, self.first_spatial, self.first_range, bands)
        smooth = square_chord_bilateral(smooth, self.second_spatial, self.second_range, bands)
        means = rotation_invariant_means(smooth, self.search_radius, self.patch_radius, H_PER_SIGMA * sigma, bands)
        return np.asarray(cv2.medianBlur(means, 3))


def noise_features(noise: Noise) -> Floats:
    """Each is about −1 to 1 for real and simulated scans."""
    ratios = np.array(
        [noise.sigma / 12, noise.step_down / 0.6, noise.step_across / 0.4, noise.grey / 80, noise.unevenness / 1.6]
    )
    return np.asarray(np.log(ratios.clip(0.1, 10)))


def respond(hidden: Floats, output: Floats, features: Floats) -> Floats:
    """Equations 2, 3 and 5. The last column of each layer is its bias."""
    for layer in (hidden, output):
        features = 0.5 + 0.5 * np.tanh((features @ layer[:, :-1].T + layer[:, -1]) / 2)  # 1 / (1 + e⁻ˣ)
    return features


class AdaptiveHybrid(Filter, frozen=True, tag="hybrid-network"):
    """With its coefficients predicted for each image, as `unspeckle tune` writes it."""

    hidden: list[list[float]]
    output: list[list[float]]

    def __post_init__(self) -> None:
        shapes = [np.array(layer).shape for layer in (self.hidden, self.output)]
        if shapes != [(len(self.hidden), FEATURES + 1), (len(RANGES), len(self.hidden) + 1)]:
            raise ValueError("the layers' sizes do not fit")

    def predict(self, noise: Noise) -> Hybrid:
        return Hybrid.at(respond(np.array(self.hidden), np.array(self.output), noise_features(noise)))

    def __call__(self, image: Floats, tissue: Pixels | None, bands: Bands) -> Floats:
        noise = estimate_noise(image, tissue)
        return self.predict(noise).given_noise(image, noise.sigma, bands)
