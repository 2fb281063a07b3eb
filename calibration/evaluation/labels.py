"""Reads a user's masks as outlines."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...stream.files import open_recording
from ...stream.files.contract import damaged
from ..data.scans import FEWEST_GREYS, FRAMES_PER_CINE
from .archive import spread

HIGHEST_LABEL = 127  # a mask with brighter values, and many of them, has soft edges or a JPEG's ripples
FEWEST_PX = 4


def _planes(path: Path) -> Iterator[Pixels]:
    """Each frame's values, with 0 for the background. A colour is one value."""
    if path.suffix.lower() == ".npy":  # as a scan, an array of signed numbers or floats would be taken for echoes
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise damaged(path, error) from error
        if array.ndim not in (2, 3):
            raise UnspeckleError(f"{path} has the shape {array.shape}; save masks as (H, W) or (N, H, W)")
        yield from map(_classes, array[None] if array.ndim == 2 else array)
        return
    for picture in open_recording(path).pictures():
        pixels = np.atleast_3d(picture.pixels)
        if picture.alpha is not None and not picture.alpha.all():
            pixels = np.maximum(pixels, 1) * (picture.alpha[..., None] > picture.alpha.max() / 2)
        yield _classes(pixels)


def _classes(mask: Pixels) -> Pixels:
    channels = np.atleast_3d(mask).astype(np.float64)
    brightness = channels.max(2)
    values = channels @ 65536.0 ** np.arange(channels.shape[2])
    is_label_map = brightness.max() <= HIGHEST_LABEL and np.array_equal(brightness, np.rint(brightness))
    if is_label_map or len(np.unique(values)) < FEWEST_GREYS:
        return np.asarray(values)
    return np.asarray(brightness > brightness.max() / 2)


def _outlines(plane: Pixels) -> Iterator[Pixels]:
    for value in np.unique(plane[plane > 0]):
        count, parts, statistics, _ = cv2.connectedComponentsWithStats((plane == value).astype(np.uint8))
        yield from (parts == part for part in range(1, count) if statistics[part, cv2.CC_STAT_AREA] >= FEWEST_PX)


class Labels:
    """The masks of one scan. A cine has one for each frame, or a single one that holds for all."""

    def __init__(self, scan: Path, masks: Sequence[Path]) -> None:
        self._is_single: dict[Path, bool] = {}
        recording = open_recording(scan)
        frame_count = recording.count_frames()
        height, width = next(recording.pictures()).pixels.shape[:2]
        labelled: set[int] = set()
        for path in masks:
            is_drawn = []
            for plane in _planes(path):
                if plane.shape != (height, width):
                    size = f"{plane.shape[1]}×{plane.shape[0]}"
                    raise UnspeckleError(f"{path} is {size} and {scan} is {width}×{height}; draw it at the scan's size")
                is_drawn.append(plane.any())
            if len(is_drawn) not in (1, frame_count):
                raise UnspeckleError(
                    f"{path} has {len(is_drawn)} frames and {scan} has {frame_count}; give one mask, or one for each"
                )
            self._is_single[path] = len(is_drawn) == 1
            labelled.update(np.flatnonzero(np.broadcast_to(is_drawn, frame_count)).tolist())
        self.frames = spread(sorted(labelled), FRAMES_PER_CINE)  # those that are measured

    def outlines(self, frame: int) -> list[Pixels]:
        """Each connected area of one value, from the top down."""
        found: list[Pixels] = []
        for path, is_single in self._is_single.items():
            found += _outlines(next(islice(_planes(path), 0 if is_single else frame, None)))
        return sorted(found, key=lambda outline: int(outline.argmax()))
