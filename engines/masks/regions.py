"""Rectangles on a screen, and what people and files say about them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import UnspeckleError
from ..pixels.arrays import Pixels
from ..storage.cache import digest


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    @property
    def area(self) -> int:
        return self.width * self.height

    def within(self, width: int, height: int) -> "Box":
        """The part on a frame of that size, which may be empty."""
        left, top = min(max(self.x, 0), width), min(max(self.y, 0), height)
        right, bottom = min(self.x + self.width, width), min(self.y + self.height, height)
        return Box(left, top, max(0, right - left), max(0, bottom - top))


@dataclass(frozen=True)
class DeclaredRegion:
    """A region as a DICOM file declares it. One of tissue is only a hint, as many are wrong. A strip is obeyed."""

    box: Box
    is_tissue: bool


Rectangle = str | Sequence[int]


@dataclass(frozen=True, eq=False)
class Region:
    """Where the user says that the tissue is. With neither boxes nor a mask, it is looked for."""

    boxes: tuple[Box, ...] = ()
    mask: Pixels | None = None  # of booleans
    spares_graphics: bool = True

    def __str__(self) -> str:
        places = " and ".join(",".join(map(str, box)) for box in self.boxes)
        mask = "" if self.mask is None else f" in mask sha256 {digest(np.packbits(self.mask).tobytes())}"
        return (places or ("auto" if self.spares_graphics else "all")) + mask

    @property
    def is_automatic(self) -> bool:
        return self.spares_graphics and not self.boxes and self.mask is None

    def on_frame(self, width: int, height: int) -> Pixels:
        """255 where it is, on a frame of that size."""
        plane = np.full((height, width), 0 if self.boxes else 255, np.uint8)
        for box in self.boxes:
            if not (part := box.within(width, height)).area:
                place = ",".join(map(str, box))
                raise UnspeckleError(f"the region {place} is outside the {width}×{height} frame; correct it")
            plane[part.slices] = 255
        if self.mask is None:
            return plane
        if self.mask.shape != plane.shape:
            size = "{1}×{0}".format(*self.mask.shape)
            raise UnspeckleError(f"the mask is {size} and the frame is {width}×{height}; draw it at the frame's size")
        return np.asarray(plane * self.mask)


def parse_region(region: Rectangle | Sequence[Rectangle], mask: str | Path | Pixels | None = None) -> Region:
    texts = [_as_text(each) for each in _rectangles_in(region)]
    drawn = None
    if mask is not None:
        drawn = _drawn(_read_mask(Path(mask)) if isinstance(mask, str | Path) else np.asarray(mask))
    if texts in (["auto"], ["all"]):
        return Region((), drawn, spares_graphics=texts == ["auto"])
    return Region(tuple(map(_box, texts)), drawn)


def _rectangles_in(region: Rectangle | Sequence[Rectangle]) -> list[object]:
    """A text, or a sequence of numbers, is a single one."""
    if isinstance(region, str) or not np.iterable(region):
        return [region]
    if all(np.isscalar(each) and not isinstance(each, str) for each in region):
        return [region]
    return list(region)


def _as_text(rectangle: object) -> str:
    if np.iterable(rectangle) and not isinstance(rectangle, str):
        return ",".join(map(str, rectangle))
    return str(rectangle)


def _box(text: str) -> Box:
    numbers = re.fullmatch(",".join([r" *([0-9]{1,5}) *"] * 4), text)
    if not numbers or not (box := Box(*map(int, numbers.groups()))).area:
        raise UnspeckleError(
            f"{text!r} is not a region; give auto or all by itself, or X,Y,WIDTH,HEIGHT in whole pixels, "
            "as in region=(40, 60, 512, 400)"
        )
    return box


def _read_mask(path: Path) -> Pixels:
    stored = np.frombuffer(path.read_bytes(), np.uint8) if path.is_file() else ()
    if not len(stored) or (image := cv2.imdecode(np.asarray(stored), cv2.IMREAD_UNCHANGED)) is None:
        raise UnspeckleError(f"the mask {path} is missing or is not an image; give a PNG that is white on the tissue")
    return image


def _drawn(image: Pixels) -> Pixels:
    """Whatever is not black or clear. A label map's small numbers count, and a JPEG's ripples do not."""
    if image.ndim not in (2, 3):
        raise UnspeckleError(f"a mask's shape must be (H, W), not {image.shape}")
    channels = np.atleast_3d(image)
    brightness = channels[..., :3].max(2)
    if channels.shape[2] == 4:
        brightness = brightness * (channels[..., 3] > 0)
    if not brightness.any():
        raise UnspeckleError("the mask is all black, so nothing would be filtered; paint the tissue white")
    is_label_map = brightness.max() <= 127
    return np.asarray(brightness > (0 if is_label_map else brightness.max() / 4))
