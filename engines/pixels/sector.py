"""Scan conversion: from the lines of a curved or phased array to a picture with square pixels."""

import math
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import UnspeckleError
from .arrays import MAX_SIDE, Floats, Pixels

_OUTSIDE = -10.0  # a place beyond the frame, where OpenCV reads black
_MOST_SAMPLES = 32_000  # OpenCV's limit for either axis
_DTYPES = (np.uint8, np.uint16, np.float32, np.float64)


class _Band(NamedTuple):
    """Depths at which this many lines fall on one pixel."""

    rows: slice
    lines: int


class _Tables(NamedTuple):
    """All that depends on the shape of the frames."""

    shape: tuple[int, ...]
    rows: int  # after averaging along the beam
    bands: list[_Band]
    line_of_pixel: Floats
    row_of_pixel: Floats


class Sector:
    """Turns frames of shape (depth, line) into pictures of the sector's bounding box, with black around it.

    `radius_mm` is the probe's, and 0 for a phased array. `angle_deg` is the whole angle, from the first line to the
    last. The first sample is at the probe's face, and the last is `depth_mm` from it. `pixel_mm` is the picture's.
    """

    def __init__(self, radius_mm: float, angle_deg: float, depth_mm: float, pixel_mm: float) -> None:
        if not 0 <= radius_mm < math.inf:
            raise UnspeckleError(f"radius_mm must be the probe's, or 0 for a phased array, not {radius_mm}")
        if not 0 < angle_deg <= 360:
            raise UnspeckleError(f"angle_deg must be the whole angle, above 0 and up to 360, not {angle_deg}")
        if not 0 < pixel_mm < depth_mm < math.inf:
            raise UnspeckleError(f"pixel_mm must be above 0 and below depth_mm, not {pixel_mm} and {depth_mm}")
        self._radius_mm = radius_mm
        self._half_angle = math.radians(angle_deg) / 2
        self._depth_mm = depth_mm
        self._pixel_mm = pixel_mm

        outer_mm = radius_mm + depth_mm
        half_width_mm = outer_mm * math.sin(min(self._half_angle, math.pi / 2))
        top_mm = min(radius_mm * math.cos(self._half_angle), outer_mm * math.cos(self._half_angle))  # below the apex
        height, width = (_pixels_in(size_mm, pixel_mm) for size_mm in (outer_mm - top_mm, 2 * half_width_mm))
        if max(height, width) > MAX_SIDE:
            raise UnspeckleError(f"the picture would be {width}×{height}, over {MAX_SIDE}; give a larger pixel_mm")
        self._shape = (height, width)
        self._apex = ((width - 1) / 2, -top_mm / pixel_mm - 0.5)
        self._tables: _Tables | None = None

    @property
    def pixel_mm(self) -> float:
        return self._pixel_mm

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's height and width."""
        return self._shape

    @property
    def apex(self) -> tuple[float, float]:
        """The x and y at which the lines meet, in pixels from the centre of the first one."""
        return self._apex

    def __call__(self, frame: Pixels) -> Pixels:
        """The picture has the frame's type, and its three colours if it has them."""
        frame = _checked(frame)
        tables = self._tables
        if tables is None or tables.shape != frame.shape[:2]:
            tables = self._tables = self._tables_for(*frame.shape[:2])
        # Samples that lie closer than pixels are averaged. If they were passed over, a small target could vanish.
        averaged = cv2.resize(frame, (frame.shape[1], tables.rows), interpolation=cv2.INTER_AREA)
        for band in tables.bands:
            averaged[band.rows] = cv2.blur(averaged[band.rows], (band.lines, 1))
        return np.asarray(cv2.remap(averaged, tables.line_of_pixel, tables.row_of_pixel, cv2.INTER_LINEAR))

    def _tables_for(self, samples: int, lines: int) -> _Tables:
        down_px, across_px = np.indices(self._shape)
        across_mm = (across_px - self._apex[0]) * self._pixel_mm
        down_mm = (down_px - self._apex[1]) * self._pixel_mm
        share_of_depth = (np.hypot(across_mm, down_mm) - self._radius_mm) / self._depth_mm
        share_of_angle = (np.arctan2(across_mm, down_mm) / self._half_angle + 1) / 2
        is_inside = (abs(share_of_depth - 0.5) <= 0.5) & (abs(share_of_angle - 0.5) <= 0.5)

        rows = min(samples, _pixels_in(self._depth_mm, self._pixel_mm) + 1)
        sample = share_of_depth * (samples - 1)
        row = ((sample + 0.5) * rows / samples - 0.5).clip(0, rows - 1)  # resizing keeps the edges, not the centres
        line = share_of_angle * (lines - 1)
        line_of_pixel, row_of_pixel = (np.where(is_inside, each, _OUTSIDE).astype(np.float32) for each in (line, row))
        return _Tables((samples, lines), rows, self._bands(rows, lines), line_of_pixel, row_of_pixel)

    def _bands(self, rows: int, lines: int) -> list[_Band]:
        radii_mm = self._radius_mm + (np.arange(rows) + 0.5) / rows * self._depth_mm
        lines_per_pixel = self._pixel_mm / (radii_mm * 2 * self._half_angle / (lines - 1))
        odd_counts = (
            2 * np.rint(np.minimum(lines_per_pixel, lines) / 2 - 0.25).astype(int) + 1
        )  # an even one would shift
        bands = []
        for count, group in groupby(range(rows), lambda row: int(odd_counts[row])):
            members = list(group)
            if count > 1:
                bands.append(_Band(slice(members[0], members[-1] + 1), count))
        return bands


def _pixels_in(size_mm: float, pixel_mm: float) -> int:
    return max(1, math.ceil(round(size_mm / pixel_mm, 6)))


def _checked(frame: object) -> Pixels:
    values = np.asarray(frame)
    if values.dtype not in _DTYPES:
        remedy = "give echoes to unspeckle.b_mode(echoes) first"
        raise UnspeckleError(f"a sector takes uint8, uint16 or floats, not {values.dtype}; {remedy}")
    is_one_frame = values.ndim == 2 or (values.ndim == 3 and values.shape[2] == 3)
    if not is_one_frame or not all(2 <= size <= _MOST_SAMPLES for size in values.shape[:2]):
        raise UnspeckleError(
            f"a sector takes one frame of shape (depth, line), each from 2 to {_MOST_SAMPLES}, not {values.shape}"
        )
    return np.ascontiguousarray(values)
