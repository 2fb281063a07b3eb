"""Random numbers and random fields, the raw material of simulated tissue."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def blur(field: Floats, sigma_down: float, sigma_across: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma_across, sigmaY=sigma_down), np.float32)


def smooth_noise(rng: Generator, shape: tuple[int, ...], down_px: float, across_px: float) -> Floats:
    """A field of about unit variance, with features of the given size."""
    height, width = shape
    rows, columns = math.ceil(height / down_px) + 2, math.ceil(width / across_px) + 2
    knots = rng.standard_normal((rows, columns), np.float32)
    size = (math.ceil(columns * across_px), math.ceil(rows * down_px))
    field = cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)
    top, left = int(down_px), int(across_px)
    return np.array(field[top : top + height, left : left + width], np.float32)
