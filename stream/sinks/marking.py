"""Draws UNFILTERED into a raw frame, for sinks that pass on only pixels. The frame keeps its size and geometry."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth, eight_bit
from ..frame import FilteredArea, Frame
from .banners import COLOURS

_USUAL_FRAME_WIDTH_PX = 640
_LABEL_WIDTH_PX, _LABEL_HEIGHT_PX = 150, 26  # on such a frame
_LEAST_WIDTH_PX = 90


def _label(frame_width: int, frame_height: int) -> Pixels:
    label = np.full((_LABEL_HEIGHT_PX, _LABEL_WIDTH_PX, 3), COLOURS["UNFILTERED"], np.uint8)
    cv2.putText(label, "UNFILTERED", (10, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (0, 0, 0), 2, cv2.LINE_AA)
    in_proportion = frame_width * _LABEL_WIDTH_PX // _USUAL_FRAME_WIDTH_PX
    width = min(frame_width, max(_LEAST_WIDTH_PX, in_proportion))
    height = min(frame_height, math.ceil(width * _LABEL_HEIGHT_PX / _LABEL_WIDTH_PX))
    return np.asarray(cv2.resize(label, (width, height), interpolation=cv2.INTER_AREA))


def _emptiest_place(picture: Pixels, width: int, height: int) -> Box:
    """Along the frame's edges, where there is least speckle, and then least lettering."""
    right, bottom = picture.shape[1] - width, len(picture) - height
    corners = [(x, y) for y in (0, bottom) for x in (0, right, right // 2)]
    corners += [(x, bottom * step // 8) for step in range(1, 8) for x in (0, right)]

    def busyness(box: Box) -> float:
        part = np.atleast_3d(picture[box.slices])[..., 0].astype(np.int16)
        steps = np.minimum(abs(np.diff(part, axis=0))[:, 1:], abs(np.diff(part, axis=1))[1:])
        return round(np.count_nonzero(steps) / box.area, 2)

    return min((Box(x, y, width, height) for x, y in corners), key=busyness)


class _Placed(NamedTuple):
    frame_shape: tuple[int, ...]
    box: Box
    label: Pixels


class Marker:
    """The label keeps its place for as long as frames stay raw."""

    def __init__(self) -> None:
        self._depth = BitDepth()
        self._placed: _Placed | None = None

    def marked(self, frame: Frame) -> Frame:
        if not frame.facts.is_left_unfiltered:
            self._placed = None
            return frame
        pixels = frame.pixels.copy()
        bits = self._depth.follow(pixels, frame.facts.used_bits)
        if not self._placed or self._placed.frame_shape != pixels.shape:
            label = _label(pixels.shape[1], len(pixels))
            box = _emptiest_place(eight_bit(pixels, bits), label.shape[1], len(label))
            self._placed = _Placed(pixels.shape, box, label)
        label = self._placed.label
        if pixels.ndim == 2:
            label = label[..., 1]  # green stands for brightness
        box = self._placed.box
        pixels[box.slices] = label.astype(pixels.dtype) << (bits - 8)
        covered = FilteredArea(box, frame.pixels[box.slices], np.packbits(np.zeros(box.area, bool)))
        return replace(frame, pixels=pixels, filtered_area=covered)  # so that its original stays bare
