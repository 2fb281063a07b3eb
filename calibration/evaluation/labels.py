"""Reads a user's masks as outlines."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Floats, Pixels
from ...stream.files import open_recording
from ...stream.files.contract import damaged
from ...stream.files.tiff import TiffFile
from ..data.scans import FRAMES_PER_CINE
from .archive import spread

FEWEST_PX = 4
HIGHEST_NUMBER = 31  # such low values count labels, however thin these are
LEAST_BACKGROUND_SHARE = 0.8  # of a mask's rim, for a background that is not black
MOST_BETWEEN_SHARE = 0.15  # of the pixels at edges. Between crisp labels, only corners have a third value.
FAINTEST_AREA = 0.1  # of a soft mask's level. What is fainter is a ripple or a tail.
SOFTEST_EDGE_PX = 6
THINNEST_AREA_PX = 5


def _square(side_px: int) -> Pixels:
    return np.ones((side_px, side_px), np.uint8)


def _planes(path: Path, first: int = 0) -> Iterator[Pixels]:
    """Each frame's values, with 0 for the background. A colour is one value."""
    if path.suffix.lower() == ".npy":  # as a scan, an array of signed numbers or floats would be taken for echoes
        yield from (_classes(frame, path) for frame in _array_frames(path)[first:])
        return
    recording = open_recording(path)
    if isinstance(recording, TiffFile) and not recording.holds_pixels:  # as napari and scikit-image save labels
        yield from (_classes(frame, path) for frame in islice(recording.stored_frames(), first, None))
        return
    for picture in islice(recording.pictures(), first, None):
        pixels = np.atleast_3d(picture.pixels)
        if picture.alpha is not None and not picture.alpha.all():
            pixels = np.maximum(pixels, 1) * (_classes(picture.alpha, path) > 0)[..., None]
        yield _classes(pixels, path, is_jpeg=recording.suffix == ".jpg")


def _array_frames(path: Path) -> Pixels:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise damaged(path, error) from error
    has_channels = array.ndim > 2 and array.shape[-1] in (1, 3)
    axes = array.ndim - 1 if has_channels else array.ndim
    if axes not in (2, 3):
        raise UnspeckleError(f"{path} has the shape {array.shape}; save masks as (H, W) or (N, H, W)")
    return np.asarray(array[None] if axes == 2 else array)


def _background(channels: Floats) -> Floats:
    """Black, unless another colour runs along most of the rim, as white or a colour map's first one may."""
    rim = np.concatenate([channels[0], channels[-1], channels[:, 0], channels[:, -1]])
    usual = np.median(rim, 0)
    return np.asarray(usual if (rim == usual).all(1).mean() >= LEAST_BACKGROUND_SHARE else np.zeros_like(usual))


def _has_soft_edges(values: Floats) -> bool:
    """As resampling, a soft brush and lossy coding leave them."""
    lowest, highest = cv2.erode(values, _square(3)), cv2.dilate(values, _square(3))
    is_between = (lowest < values) & (values < highest)
    if np.count_nonzero(is_between) <= MOST_BETWEEN_SHARE * np.count_nonzero(lowest < highest):
        return False
    return len(np.unique(values)) > 3  # a third value may be a thin wall, which is a label of its own


def _above_half(strength: Floats, path: Path) -> Pixels:
    """Of a soft mask's one level. A fainter finding would be lost without a word."""
    level = np.median(strength[strength >= strength.max() / 2])
    inside = (strength > level / 2).astype(np.uint8)
    is_far = cv2.dilate(inside, _square(2 * SOFTEST_EDGE_PX + 1)) == 0
    faint = is_far & (strength > FAINTEST_AREA * level)
    if cv2.erode(faint.astype(np.uint8), _square(THINNEST_AREA_PX)).any():
        raise UnspeckleError(
            f"{path} has areas of several greys with soft edges, as a scan or a JPEG has; "
            "save the mask alone as a PNG, with one value for each finding"
        )
    return np.asarray(inside)


def _classes(mask: Pixels, path: Path, *, is_jpeg: bool = False) -> Pixels:
    channels = np.fmax(np.atleast_3d(mask), 0, dtype=np.float64)  # NaN becomes 0 too
    background = _background(channels)
    strength = abs(channels - background).max(2)
    if not strength.any():
        return np.asarray(strength)
    values = channels @ 65536.0 ** np.arange(channels.shape[2])
    is_numbered = mask.dtype.kind != "f" and channels.max() <= HIGHEST_NUMBER
    if not is_jpeg and (is_numbered or not _has_soft_edges(values)):
        return np.where(strength > 0, values - values.min() + 1, 0)
    if mask.dtype.kind == "f" and channels.max() <= 1:  # probabilities, of which the low ones are no findings
        return np.asarray(strength > strength.max() / 2)
    return _above_half(strength, path)


def _filled_if_contour(area: Pixels, plane: Pixels) -> Pixels:
    """A thin line around background is a finding's contour. Around another label, it is a wall."""
    if cv2.erode(area.view(np.uint8), _square(THINNEST_AREA_PX)).any():
        return area
    contours, _ = cv2.findContours(area.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    filled = cv2.drawContours(np.zeros(area.shape, np.uint8), contours, -1, 1, cv2.FILLED) > 0
    enclosed = plane[filled & ~area]
    return np.asarray(filled) if np.count_nonzero(enclosed) < enclosed.size / 2 else area


def _outlines(plane: Pixels) -> Iterator[Pixels]:
    for value in np.unique(plane[plane > 0]):
        count, parts, statistics, _ = cv2.connectedComponentsWithStats((plane == value).astype(np.uint8))
        for part in range(1, count):
            if statistics[part, cv2.CC_STAT_AREA] >= FEWEST_PX:
                yield _filled_if_contour(parts == part, plane)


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
            found += _outlines(next(_planes(path, 0 if is_single else frame)))
        return sorted(found, key=lambda outline: int(outline.argmax()))
