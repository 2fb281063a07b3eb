"""Whether DICOM's colour pixels are RGB or YCbCr. Careless converters change them and not their label.

A screen is mostly black and grey. Read the wrong way it has neither, and that tells.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engines.pixels.arrays import Pixels

_SAMPLE_STEP = 4
_NEUTRAL_CHROMA = 128
_CODEC_NOISE = 3  # in levels
_LEAST_SHARE = 0.1  # of the picture, that must be grey to count
_CLEAR_RATIO = 10
_BLACK = 24  # and below, as video's black is 16
_NARROW_SPREAD = 8  # a standard deviation, in levels
_TO_RGB = np.array([[1, 0, 1.402], [1, -0.114 * 1.772 / 0.587, -0.299 * 1.402 / 0.587], [1, 1.772, 0]])  # BT.601
_HALVES_ROUND_UP = 1e-4


def rgb_of(ycbcr: Pixels) -> Pixels:
    """Of 8-bit pixels in the full range. pydicom's conversion takes over twice as long."""
    offsets = _HALVES_ROUND_UP - _NEUTRAL_CHROMA * _TO_RGB[:, 1:].sum(1, keepdims=True)
    exact = cv2.transform(ycbcr.astype(np.float32), np.hstack([_TO_RGB, offsets]))
    return np.asarray(cv2.add(exact, (0, 0, 0, 0), dtype=cv2.CV_8U))  # which rounds and clips


def is_ycbcr(pixels: Pixels, if_unclear: bool) -> bool:
    """Of an 8-bit frame with three channels."""
    first, second, third = np.moveaxis(pixels[::_SAMPLE_STEP, ::_SAMPLE_STEP], 2, 0).astype(np.int16, order="C")
    grey_as_rgb = _near(second, first) & _near(third, first)
    grey_as_ycbcr = _near(second, _NEUTRAL_CHROMA) & _near(third, _NEUTRAL_CHROMA)
    for_rgb = _share_of_greys(first, grey_as_rgb & ~grey_as_ycbcr)
    for_ycbcr = _share_of_greys(first, grey_as_ycbcr & ~grey_as_rgb)
    if if_unclear:
        return not _is_clear(for_rgb, against=for_ycbcr)
    return _is_clear(for_ycbcr, against=for_rgb)


def _near(channel: NDArray[np.int16], other: NDArray[np.int16] | int) -> NDArray[np.bool_]:
    return np.asarray(np.abs(channel - other) <= _CODEC_NOISE)


def _share_of_greys(levels: NDArray[np.int16], is_grey: NDArray[np.bool_]) -> float:
    """Greys of just one level do not count, unless it is black: one shade of a tint may look grey by chance."""
    greys = levels[is_grey]
    if not greys.size or (greys.std() < _NARROW_SPREAD and greys.mean() > _BLACK):
        return 0
    return greys.size / levels.size


def _is_clear(share: float, against: float) -> bool:
    return share >= _LEAST_SHARE and share >= _CLEAR_RATIO * against
