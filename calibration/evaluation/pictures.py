"""The pictures of reports. Nothing that is blanked gets into one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Pixels
from .cases import Case

SHOWN_PX = 320
SMALLEST_CLOSE_UP_PX = 160
CLOSE_UP_MARGIN_PX = 24
MOST_MAPS = 12
RESIDUAL_GAIN = 3
HATCH_PITCH_PX = 8
# Blue, green and red. No scan is in these colours, so that a blank cannot pass for fluid.
HATCH_COLOURS = np.array([(72, 44, 52), (136, 84, 100)], np.uint8)
EVEN_COLOUR = (90, 220, 90)
LAYERS_COLOUR = (60, 170, 255)
OUTLINE_COLOUR = (60, 230, 255)


def hatched(image: Pixels, showable: Pixels) -> Pixels:
    """In colour."""
    is_stripe = np.indices(image.shape).sum(0) % HATCH_PITCH_PX < 2
    return np.where(showable[..., None], cv2.convertScaleAbs(image)[..., None], HATCH_COLOURS[is_stripe.astype(int)])


@dataclass(frozen=True)
class Sample:
    """One scan and its results, for the eye."""

    given: Pixels
    beside: Pixels | None  # the reference, or the scan with an outline drawn in
    results: dict[str, tuple[Pixels, Pixels]]  # each with what was removed. Anatomy that shows there was harmed.
    has_blanks: bool


def _sample(image: Pixels, showable: Pixels, beside: Pixels | None, results: Mapping[str, Pixels], box: Box) -> Sample:
    def shown(plane: Pixels) -> Pixels:
        return hatched(plane[box.slices], showable[box.slices])

    def residual(result: Pixels) -> Pixels:
        return (128 + RESIDUAL_GAIN * (image.astype(np.int16) - result)).clip(0, 255)

    pairs = {name: (shown(result), shown(residual(result))) for name, result in results.items()}
    return Sample(shown(image), None if beside is None else shown(beside), pairs, not showable[box.slices].all())


def _box_around(x: int, y: int, width: int, height: int, size: tuple[int, ...]) -> Box:
    """It is moved, where need be, to stay within a picture of that size."""
    left = max(0, min(x - width // 2, size[1] - width))
    top = max(0, min(y - height // 2, size[0] - height))
    return Box(left, top, width, height)


def sample_of(case: Case, results: Mapping[str, Pixels]) -> Sample:
    """The middle of the tissue."""
    y, x = (int(axis.mean()) if axis.size else 0 for axis in np.nonzero(case.showable))
    box = _box_around(x, y, SHOWN_PX, SHOWN_PX, case.image.shape)
    return _sample(case.image, case.showable, case.reference, results, box)


def close_up(image: Pixels, showable: Pixels, outline: Pixels, results: Mapping[str, Pixels]) -> Sample:
    """The outline is drawn into a copy only, as it would hide the border that is in question."""
    x, y, width, height = cv2.boundingRect(outline.astype(np.uint8))
    sides = (max(SMALLEST_CLOSE_UP_PX, side + 2 * CLOSE_UP_MARGIN_PX) for side in (width, height))
    box = _box_around(x + width // 2, y + height // 2, next(sides), next(sides), image.shape)
    sample = _sample(image, showable, image, results, box)
    assert sample.beside is not None
    rim = cv2.dilate(outline.astype(np.uint8), np.ones((3, 3), np.uint8)) > outline
    sample.beside[rim[box.slices]] = OUTLINE_COLOUR
    return sample


def patch_maps(cases: Sequence[Case]) -> list[Pixels]:
    """Small pictures of the cases, with their patches outlined."""
    maps = []
    for case in cases[:: math.ceil(len(cases) / MOST_MAPS)]:
        zoom = min(1, SHOWN_PX / max(case.image.shape))
        small, showable = (
            cv2.resize(plane, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            for plane in (case.image * case.showable, case.showable.astype(np.float32))
        )
        picture = hatched(small, showable > 0.99)
        for patches, colour in ((case.patches, EVEN_COLOUR), ([each.patch for each in case.layers], LAYERS_COLOUR)):
            for down, across in patches:
                corners = np.rint(zoom * np.array([[across.start, down.start], [across.stop, down.stop]])).astype(int)
                cv2.rectangle(picture, corners[0].tolist(), corners[1].tolist(), colour)
        maps.append(picture)
    return maps
