"""A frame's brightness, which is all that an engine sees of it."""

import cv2
import numpy as np

from .arrays import Pixels


def luma_of(pixels: Pixels) -> Pixels:
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
