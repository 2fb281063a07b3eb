"""What a method changes of an outlined finding: its grey, its contrast, its border and its brightest foci."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur
from .metrics import blur_within

# Each figure's value for a method that changes nothing.
UNCHANGED = {
    "grey_change": 0,
    "contrast_kept": 1,
    "border_shift_px": 0,
    "border_moved_px": 0,
    "sharpness_kept": 1,
    "foci_kept": 1,
}
RING_PX = (2, 12)  # the tissue around a finding lies so far from its outline
LEAST_SHARE_IN_ANATOMY = 0.5  # of an outline. The figures of a sliver would pass for those of the whole.
FAINTEST_CONTRAST = 3.0  # grey levels, as are the next two. A share of less would be chance.
FAINTEST_STEP = 6.0
FAINTEST_FOCUS = 4.0
LEAST_STEP_IN_SPECKLE = 0.75  # deviations. A fainter border has no place that could be compared.
WIDEST_MIDDLE_PX = 3.0  # of a step's middle third. On a shelf or a ramp, one grey level moves halfway by many pixels.
BORDER_REACH_PX = 8  # to each side of the outline
STRETCH_PX, MOST_STRETCHES = 32, 16  # of the border, along each of which the speckle is averaged out
FOCI = 3
FOCUS_PX, BACKGROUND_PX = 0.8, 6.0  # Gaussian deviations


class Edge(NamedTuple):
    place_px: float  # outwards from the outline
    slope: float  # in grey levels for each pixel, towards the surroundings' grey


def harm(name: str, value: float) -> float:
    """What the worst outline is chosen by. Of a share, a gain in one outline must not hide a loss in another."""
    is_share = UNCHANGED[name] == 1
    return 1 - value if is_share else abs(value)


def _signed_distance(inside: Pixels) -> Floats:
    """Outwards from the outline, which runs between pixels."""
    inwards, outwards = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for side in (inside, ~inside)
    )
    return np.where(inside, 0.5 - inwards, outwards - 0.5)


def _apart_from(inside: Pixels, all_outlines: Pixels) -> Pixels:
    """The outlines that do not touch this one. One that does, as a wall does its chamber, is its surroundings."""
    _, groups = cv2.connectedComponents(all_outlines.astype(np.uint8))
    return np.asarray(all_outlines & ~np.isin(groups, groups[inside]))


class _Stretch:
    """A part of the border. Its profile is the mean grey at each distance from the outline."""

    def __init__(self, pixels: Pixels, distance: Floats, given: Floats) -> None:
        self._pixels = pixels
        _, self._bands = np.unique(np.floor(distance[pixels]), return_inverse=True)
        self._places_px = self._profile(distance)
        self.before: Edge | None = None  # None if the scan shows no border here
        profile = self._profile(given)
        is_inside = self._places_px < 0
        if is_inside.any() and not is_inside.all():
            inner, outer = self._levels(profile)
            self._step = outer - inner
            speckle = float(np.std(given[pixels] - profile[self._bands]))
            is_step = abs(self._step) >= max(FAINTEST_STEP, LEAST_STEP_IN_SPECKLE * speckle)
            if is_step and self._middle_third_px((profile - inner) / self._step) <= WIDEST_MIDDLE_PX:
                self.before = self.edge(given, near_px=0)

    def _middle_third_px(self, climbed: Floats) -> float:
        """From where a profile first has climbed a third of its step, to where it last is below two thirds."""
        places_px = np.arange(self._places_px[0], self._places_px[-1], 0.05)
        shares = np.interp(places_px, self._places_px, climbed)
        return float(places_px[shares < 2 / 3][-1] - places_px[shares > 1 / 3][0])

    def _profile(self, plane: Floats) -> Floats:
        return np.bincount(self._bands, plane[self._pixels]) / np.bincount(self._bands)

    def _levels(self, profile: Floats) -> tuple[float, float]:
        """Inside and outside, from the half of each side that is further from the outline."""
        places = self._places_px
        return float(profile[places <= places[0] / 2].mean()), float(profile[places >= places[-1] / 2].mean())

    def edge(self, image: Floats, near_px: float) -> Edge:
        """Where the profile passes halfway between its levels. A border that is gone has no place, and no slope."""
        profile = self._profile(image)
        rising = np.sign(self._step) * (profile - np.mean(self._levels(profile)))
        passes = np.flatnonzero((rising[:-1] < 0) & (rising[1:] >= 0))
        if not len(passes):
            return Edge(math.nan, 0)
        crossings = [float(np.interp(0, rising[at : at + 2], self._places_px[at : at + 2])) for at in passes]
        place_px = min(crossings, key=lambda each: abs(each - near_px))
        inner, outer = np.interp([place_px - 1, place_px + 1], self._places_px, rising)
        return Edge(place_px, float(outer - inner) / 2)


class Finding:
    """One outline on one scan. Every method is measured at the same pixels, which are chosen on the scan."""

    def __init__(self, image: Pixels, outline: Pixels, anatomy: Pixels, all_outlines: Pixels) -> None:
        """Pixels outside the `anatomy`, such as calipers, count for nothing. Nor do findings that lie apart from it."""
        x, y, width, height = cv2.boundingRect(outline.astype(np.uint8))
        margin = RING_PX[1] + 1
        self._box = Box(x - margin, y - margin, width + 2 * margin, height + 2 * margin).within(*image.shape[::-1])
        given, inside, usable = (plane[self._box.slices] for plane in (image, outline, anatomy))
        usable = usable & ~_apart_from(inside, all_outlines[self._box.slices])
        distance = _signed_distance(inside)
        self._given = given.astype(np.float32)
        self._inside = inside & usable
        self.is_measurable = self._inside.sum() >= LEAST_SHARE_IN_ANATOMY * inside.sum()
        self._ring = usable & (distance > RING_PX[0]) & (distance <= RING_PX[1])
        self._stretches = [each for each in self._cut_border(distance, usable) if each.before]
        self._foci = self._find_foci(usable)

    def _cut_border(self, distance: Floats, usable: Pixels) -> Iterator[_Stretch]:
        rows, columns = np.mgrid[: len(distance), : distance.shape[1]]
        inside = distance < 0
        turns = (np.arctan2(rows - rows[inside].mean(), columns - columns[inside].mean()) / (2 * np.pi)) % 1
        length_px = np.count_nonzero((distance > 0) & (distance < 1))
        count = int(np.clip(length_px // STRETCH_PX, 1, MOST_STRETCHES))
        near = usable & (abs(distance) < BORDER_REACH_PX)
        for index in range(count):
            if (pixels := near & ((count * turns).astype(int) == index)).any():
                yield _Stretch(pixels, distance, self._given)

    def _prominence(self, image: Floats) -> Floats:
        """Over the finding's own grey nearby, so that a bright wall beside it is no background."""
        inside = self._inside.astype(np.float32)
        return blur_within(image, inside, FOCUS_PX) - blur_within(image, inside, BACKGROUND_PX)

    def _find_foci(self, usable: Pixels) -> tuple[Pixels, Pixels]:
        """The rows and columns of the peaks that stand out most. The flank of what lies outside is no peak."""
        smooth = blur(self._given, FOCUS_PX, FOCUS_PX)
        around = np.ones((7, 7), np.uint8)
        is_peak = (smooth == cv2.dilate(smooth, around)) & (cv2.erode(usable.astype(np.uint8), around) > 0)
        prominence = self._prominence(self._given)
        rows, columns = np.nonzero(self._inside & is_peak & (prominence >= FAINTEST_FOCUS))
        brightest = np.argsort(-prominence[rows, columns])[:FOCI]
        return rows[brightest], columns[brightest]

    def figures(self, result: Pixels) -> Iterator[tuple[str, float]]:
        before, after = self._given, result[self._box.slices].astype(np.float32)
        yield "area_px", float(self._inside.sum())
        yield "mean_grey", float(after[self._inside].mean())
        yield "grey_change", float((after - before)[self._inside].mean())
        if self._ring.any():
            was, now = (float(each[self._inside].mean() - each[self._ring].mean()) for each in (before, after))
            yield "contrast", now
            if abs(was) >= FAINTEST_CONTRAST:
                yield "contrast_kept", now / was
        yield from self._border_figures(after)
        if len(self._foci[0]):
            was, now = (float(self._prominence(each)[self._foci].mean()) for each in (before, after))
            yield "foci", now
            yield "foci_kept", max(now / was, 0)  # a peak that is gone may lie below the grey around it

    def _border_figures(self, after: Floats) -> Iterator[tuple[str, float]]:
        pairs = [(each.before, each.edge(after, each.before.place_px)) for each in self._stretches if each.before]
        shifts_px = [now.place_px - was.place_px for was, now in pairs if not math.isnan(now.place_px)]
        if shifts_px:
            yield "border_shift_px", float(np.mean(shifts_px))
            yield "border_moved_px", max(map(abs, shifts_px))
        if (slope := sum(was.slope for was, _ in pairs)) > 0:
            yield "sharpness_kept", sum(now.slope for _, now in pairs) / slope
