"""The working scale. Big screens show an enlarged scan, and an engine does better, for less, on the scan itself."""

import math
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from .arrays import Floats, Pixels

SCALES = (1.0, 1.5, 2.0, 3.0)
# For each scale but the first: the most of the fine texture's amplitude that may lie beyond the bands of 1.5, 2 and 3.
# Shrinking a scan that is only smooth fades small targets, so the band must end sharply and the grain be coarse.
LIMITS = ((0.057, 1, 0.25), (0.057, 0.09, 0.25), (0.057, 0.09, 0.11))
# No scanner has this many lines of its own, so here the fringe that cheap interpolation adds may go too.
LARGE_PX, LIMITS_IF_LARGE = 800, ((0.13, 1, 1), (0.13, 0.125, 1), (0.13, 0.125, 0.125))
# A scan that takes much of a screen is seldom at its own size, so the end of its band is reason enough for 1.5.
# Compression puts noise beyond every band and so hides that end, and on a large screen the grain may decide alone.
MUCH_OF_A_SCREEN_PX, GRAIN_LIMITS = 600, (0.3, 0.18, 0.09)
# A picture shrunk below this has fewer samples than any scanner takes, and small findings in it would fade.
LEAST_WORKING_PX = 300
HYSTERESIS = 1.4
CHECKS_TO_CHANGE = 3
_TILE, _MOST_TILES, _FEWEST_TILES = 48, 36, 3
_ROUNDING_POWER = 1 / 12  # what rounding to grey levels spreads over all frequencies
# Measured on H.264 and JPEG. Beyond the band of 1.5, their noise has at most this power, and this share of the fine
# texture's; beyond that of 3 it has this many times more.
_CODEC_POWER, _CODEC_SHARE, _CODEC_GROWTH = 1.2, 0.04, 2.3
_TAPER = np.outer(*[np.hanning(_TILE + 2)[1:-1]] * 2).astype(np.float32)
_TAPER /= np.linalg.norm(_TAPER)
_BLUR_PX = 3


def _bands() -> Floats:
    """How much each frequency of a tile counts in the fine texture, and then beyond each scale but the first."""
    down, across = abs(np.fft.fftfreq(_TILE))[:, None], np.fft.rfftfreq(_TILE)
    fine = (1 - np.exp(-2 * (_BLUR_PX * np.pi) ** 2 * (down**2 + across**2))) ** 2  # the tile less its blur
    beyond = [np.maximum(down, across) > 0.5 / scale for scale in SCALES[1:]]
    mirrors = np.where((across > 0) & (across < 0.5), 2, 1)  # a real transform leaves those out
    return np.asarray(np.stack([fine, *beyond]) * mirrors / _TILE**2, np.float32)


_BANDS = _bands()


def _whole_side(side: int, scale: float) -> int:
    """Rounded up to pixels that make whole working pixels."""
    period, _ = float(scale).as_integer_ratio()
    return side + -side % period


def working_side(side: int, scale: float) -> int:
    return round(_whole_side(side, scale) / scale)


def shrunk(plane: Pixels, scale: float) -> Pixels:
    if scale == 1:
        return plane
    below, right = (_whole_side(side, scale) - side for side in plane.shape)
    if below or right:
        plane = cv2.copyMakeBorder(plane, 0, below, 0, right, cv2.BORDER_REPLICATE)
    height, width = (working_side(side, scale) for side in plane.shape)
    # At 1.5, averaging areas would shift alternate pixels to and fro.
    how = cv2.INTER_LINEAR if scale == 1.5 else cv2.INTER_AREA
    return np.asarray(cv2.resize(plane, (width, height), interpolation=how))


def enlarged(plane: Floats, scale: float, out: Floats | None = None) -> Floats:
    """It may reach a few pixels beyond what was shrunk."""
    return plane if scale == 1 else np.asarray(cv2.resize(plane, None, out, scale, scale, cv2.INTER_CUBIC))


class Shares(NamedTuple):
    """Of the fine texture's amplitude."""

    beyond: Floats  # what each scale but the first cannot hold
    grain: float  # what the coarsest cannot hold, less what may be a codec's noise


def shares_beyond(luma: Pixels, tissue: Pixels, white: int) -> Shares | None:
    """None with too little tissue to tell.

    This asks where the picture's band ends. The width of the grain would not do: it takes layers for grain.
    """
    rows, columns = (side // _TILE for side in luma.shape)

    def tiles(plane: Pixels) -> Pixels:
        return plane[: rows * _TILE, : columns * _TILE].reshape(rows, _TILE, columns, _TILE).swapaxes(1, 2)

    # Whole tiles of tissue only, so that neither lettering nor the area's edge has a say.
    down, across = np.nonzero(tiles(tissue)[..., ::3, ::3].all((2, 3)))
    if len(down) < _FEWEST_TILES:
        return None
    chosen = np.s_[:: math.ceil(len(down) / _MOST_TILES)]
    picked = tiles(luma)[down[chosen], across[chosen]] * np.float32(255 / white)
    spectra = np.fft.rfft2((picked - picked.mean((1, 2), keepdims=True)) * _TAPER)
    powers = np.einsum("tyx,byx->bt", spectra.real**2 + spectra.imag**2, _BANDS)  # for each band and tile
    textured = powers[0] > max(np.percentile(powers[0], 75) / 4, 3 * _ROUNDING_POWER)  # fluid holds only noise
    if textured.sum() < _FEWEST_TILES:
        return None
    fine, beyond = powers[0, textured], powers[1:, textured]
    unrounded = beyond - _ROUNDING_POWER * _BANDS[1:].sum((1, 2))[:, None]
    codec_noise = np.minimum(beyond[0], np.minimum(_CODEC_POWER, _CODEC_SHARE * fine))
    grain = beyond[-1] - _CODEC_GROWTH * codec_noise
    shares = np.sqrt(np.median(np.vstack([unrounded, grain]).clip(0) / fine, 1))
    return Shares(shares[:-1], float(shares[-1]))


def _coarsest(shares: Shares, area_px: int, screen_px: int, leeway: float) -> float:
    """`leeway` multiplies the limits. The sizes are the shorter sides."""
    limits = leeway * np.array(LIMITS_IF_LARGE if area_px >= LARGE_PX else LIMITS)
    suits = (shares.beyond < limits).all(1)  # for each scale but the first
    if area_px >= MUCH_OF_A_SCREEN_PX:
        suits[0] = shares.beyond[0] < limits[0, 0]
        if screen_px >= LARGE_PX:
            suits |= shares.grain < leeway * np.array(GRAIN_LIMITS)
    suits[1:] &= area_px >= LEAST_WORKING_PX * np.array(SCALES[2:])
    return SCALES[int(suits.sum())]


class ScaleTracker:
    """For one cine. Each change of scale shows, so it takes a clear and lasting reason."""

    def __init__(self) -> None:
        self._scale: float | None = None
        self._calls_for_change = 0

    @property
    def scale(self) -> float:
        return self._scale or 1.0

    def check(self, luma: Pixels, tissue: Pixels, white: int, screen_px: int, *, after_cut: bool) -> None:
        if (shares := shares_beyond(luma, tissue, white)) is None:
            if after_cut:
                self._scale = None
            return
        coarsest = partial(_coarsest, shares, min(luma.shape), screen_px)
        best = coarsest(1)
        if self._scale is None:
            self._scale = best
        loses_detail = coarsest(HYSTERESIS) < self._scale
        has_room = coarsest(1 / HYSTERESIS) > self._scale
        self._calls_for_change = self._calls_for_change + 1 if loses_detail or has_room else 0
        # From far too coarse a scale, as when a zoom ends, detail must come back at once.
        is_urgent = after_cut or coarsest(HYSTERESIS**3) < self._scale
        if self._calls_for_change >= (1 if is_urgent else CHECKS_TO_CHANGE):
            self._scale, self._calls_for_change = best, 0
