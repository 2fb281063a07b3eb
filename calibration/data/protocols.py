"""The papers' ways of adding noise to finished scans. Images are floats from 0 to 1."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels

PRSSD_SIDE_PX = 256
DDPM_SIDE_PX = 128
PRSSD_LEVELS_DB = (24.58, 21.59, 19.47, 17.90, 16.78, 15.60)  # the noisy row of its Table 2
HYBRID_VARIANCES = (0.1, 0.2, 0.3, 0.4, 0.5)
# The DDPM paper gives only "an SNR under 10 dB". As shares of the signal's power, these make 9 dB.
GAMMA_VARIANCE = 0.08
GAUSSIAN_POWER = 0.045
_UNIT_MEAN = math.sqrt(2 / math.pi)  # the scale of a Rayleigh distribution whose mean is 1


def resized(scan: Pixels, side_px: int) -> Floats:
    return np.asarray(cv2.resize(scan, (side_px, side_px), interpolation=cv2.INTER_AREA) / np.float32(255))


def _stored(image: Floats) -> Floats:
    return np.asarray(np.rint(image.clip(0, 1) * 255) / 255, np.float32)


def with_rayleigh_noise(rng: Generator, image: Floats, depth: float | Floats) -> Floats:
    """PR-SSD-Net's: I·(1 + k·(N − 1)), with unit-mean Rayleigh N and k = `depth`."""
    return _stored(image * (1 + depth * (rng.rayleigh(_UNIT_MEAN, image.shape) - 1)))


def rayleigh_depth(images: Sequence[Floats], psnr_db: float) -> float:
    """The k that gives these images this mean PSNR."""
    sample = [image[::2, ::2] for image in images if image.any()]
    depth = 0.5
    for _ in range(5):  # only clipping keeps the first step from being exact
        rng = np.random.default_rng(0)
        reached_db = np.mean([cv2.PSNR(with_rayleigh_noise(rng, image, depth), image, 1) for image in sample])
        depth *= 10 ** (float(np.clip(reached_db - psnr_db, -20, 20)) / 20)
    return depth


def with_mixed_noise(rng: Generator, image: Floats, level: float = 1.0) -> Floats:
    """The DDPM paper's equation 3. `level` scales both variances."""
    variance = GAMMA_VARIANCE * level
    additive = rng.normal(0, math.sqrt(GAUSSIAN_POWER * level * np.mean(image**2)), image.shape)
    return _stored(image * rng.gamma(1 / variance, variance, image.shape) + additive)


def with_uniform_noise(rng: Generator, image: Floats, variance: float) -> Floats:
    """The hybrid filter's paper used MATLAB, whose speckle is I·(1 + n) with uniform n."""
    return _stored(image * (1 + math.sqrt(3 * variance) * rng.uniform(-1, 1, image.shape)))


def with_root_noise(rng: Generator, image: Floats, sigma: float) -> Floats:
    """The maximum-likelihood filter's model, u = v + √v·n, with v in grey levels."""
    return _stored(image + np.sqrt(image / 255) * rng.normal(0, sigma, image.shape))
