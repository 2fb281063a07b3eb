"""What each cell of a screen shows, as a small network sees it. The grid is the same for a frame of any size."""

import os
import threading
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..catalogue import WEIGHTS
from ..pixels.arrays import Floats, Pixels

NETWORK = WEIGHTS / "layout.onnx"
GRID = 96  # cells each way
SAMPLES = 4  # each way in a cell
PLANES = 13
_LAGS = ((0, 1), (1, 0), (0, 4), (4, 0), (1, 1), (-1, 1))  # down and across, in samples
_REACH = 4
FAINTEST_STEP = 1.5  # grey levels, as a cell's mean in any direction
_STEP_GAIN = 4
_QUARTERS = slice(2, 6)  # of the planes
FAINTEST_GRAIN = 0.15  # a slope, in grey levels per sample. Just over what rounding gives a ramp.
GRAIN_EVENNESS = 0.3  # the slope in the smoothest direction, over that in the roughest
_GRAIN_WINDOW = 7  # samples, which are half cells, or the pixels of a small frame


class Kind(IntEnum):
    OTHER = 0  # background, lettering, bars and panels
    B_MODE = 1  # with any Doppler and graphics on it
    STRIP = 2  # M-mode or a spectrum
    COLOUR_MAP = 3  # an elastogram or a contrast picture


class Cells(NamedTuple):
    shares: Floats  # (Kind, GRID, GRID): how much of each cell the network expects to be of each kind, from 0 to 1
    is_varied: Pixels  # false where the cell is blank, so that the network can only guess
    has_grain: Pixels  # true where it varies in every direction, as no ramp or bar does


def cell_features(frame: Pixels) -> Pixels:
    """For each cell of an 8-bit frame: its Cr and Cb, the brightness of its quarters, and how it varies each way."""
    side = SAMPLES * GRID
    luma = cv2.resize(frame, (side, side))  # not averaged, so that the direction of the grain still shows
    chroma: list[Pixels] = [np.full((GRID, GRID), 128, np.uint8)] * 2
    if frame.ndim == 3:
        chroma = list(cv2.split(cv2.cvtColor(_halved(_halved(luma)), cv2.COLOR_RGB2YCrCb))[1:])
        luma = cv2.cvtColor(luma, cv2.COLOR_RGB2GRAY)
    halved = _halved(luma)
    quarters = [halved[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    padded = cv2.copyMakeBorder(luma, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REFLECT_101)
    steps = [cv2.absdiff(luma, padded[_REACH + down :, _REACH + across :][:side, :side]) for down, across in _LAGS]
    varies_both_ways = cv2.threshold(cv2.min(steps[0], steps[1]), 0, 255, cv2.THRESH_BINARY)[1]
    variations = [varies_both_ways, *(cv2.convertScaleAbs(each, alpha=_STEP_GAIN) for each in steps)]
    return np.stack([*chroma, *quarters, *(_halved(_halved(each)) for each in variations)])


def _has_grain(planes: Pixels, frame_size: tuple[int, ...]) -> Pixels:
    """By the structure tensor, whose eigenvalues are the squared slopes in the smoothest and roughest directions."""
    luma = planes[_QUARTERS].reshape(2, 2, GRID, GRID).transpose(2, 0, 3, 1).reshape(2 * GRID, 2 * GRID)
    height, width = (min(side, 2 * GRID) for side in frame_size)  # enlarged, a slanted edge would be a staircase
    luma = cv2.resize(luma.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    dx, dy = (cv2.Scharr(luma, cv2.CV_32F, *order, scale=1 / 32) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (cv2.blur(each, (_GRAIN_WINDOW,) * 2) for each in (dx * dx, dy * dy, dx * dy))
    mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    has_grain = mean - spread > np.maximum(FAINTEST_GRAIN**2, GRAIN_EVENNESS**2 * (mean + spread))
    rim = _GRAIN_WINDOW // 2 + 1  # where the frame's edge mirrors a slanted bar into a corner
    has_grain[:rim] = has_grain[-rim:] = has_grain[:, :rim] = has_grain[:, -rim:] = False
    return np.asarray(cv2.resize(has_grain.view(np.uint8), (GRID, GRID), interpolation=cv2.INTER_NEAREST) > 0)


def _halved(image: Pixels) -> Pixels:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


@cache
def _compiled(process: int) -> Any:
    """All the engines of a process share it, and a fork compiles its own."""
    from ..runtimes.openvino.core import compile_options, core

    return core().compile_model(core().read_model(NETWORK), "CPU", compile_options(1))


class LayoutNetwork:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # searches run on threads of their own
        self._request = _compiled(os.getpid()).create_infer_request()

    def read(self, frame: Pixels) -> Cells:
        """A strip is only believed if it shows in the mirror image too, as the network's mistakes seldom do."""
        planes = cell_features(frame)
        is_varied = planes[-len(_LAGS) :].max(0) >= _STEP_GAIN * FAINTEST_STEP
        shares = self._shares(planes)
        if (is_varied & (shares[Kind.STRIP] > 0.5)).any():
            mirrored = self._shares(cell_features(cv2.flip(frame, 1)))[..., ::-1]
            shares = np.sqrt(shares * mirrored) + np.finfo(np.float32).tiny  # the mean of the logits
            shares /= shares.sum(0)
        return Cells(shares, is_varied, _has_grain(planes, frame.shape[:2]))

    def _shares(self, planes: Pixels) -> Floats:
        with self._lock:
            return np.asarray(self._request.infer(planes[None].astype(np.float32), share_inputs=True)[0][0])
