"""Finds the B-mode area, on a grid of cells. Speckle varies both ways; panels, bars and margins do not."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from .regions import Box, DeclaredRegion

CELL = 8
CLEAR_TEXTURE, FAINT_TEXTURE = 0.5, 0.14  # shares of a cell's pixels
B_MODE_GRAIN = (0.25, 0.95)  # steps across over steps down
MEMORY_FRAMES = 90  # some heartbeats, in each of which parts of the picture go dark
FLUID_GREY = 60  # the brightest noise in it
DARK_GREY, GENTLE_STEP = 70, 40
MINOR_SHARE = 0.08  # of the largest area: below that it is a thumbnail or a logo
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def _cells(plane: Pixels) -> Pixels:
    """The mean of a half-size plane over each cell."""
    size = (plane.shape[1] * 2 // CELL, plane.shape[0] * 2 // CELL)
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)


def _share_above(plane: Pixels, level: int) -> Pixels:
    return np.asarray(cv2.blur(_cells(cv2.threshold(plane, level, 255, cv2.THRESH_BINARY)[1]), (3, 3))) / 255


def _opened(cells: Pixels) -> Pixels:
    """Without what is thinner than a line of text."""
    return np.asarray(cv2.morphologyEx(cells.astype(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS), bool)


def _eroded(cells: Pixels, times: int) -> Pixels:
    return np.asarray(cv2.erode(cells.astype(np.uint8), _NEIGHBOURS, iterations=times), bool)


def _covered(boxes: Iterable[Box], shape: tuple[int, ...]) -> Pixels:
    cells = np.zeros(shape, bool)
    for x, y, width, height in (box.within(shape[1] * CELL, shape[0] * CELL) for box in boxes):
        cells[round(y / CELL) : round((y + height) / CELL), round(x / CELL) : round((x + width) / CELL)] = True
    return cells


def as_pixels(cells: Pixels, box: Box) -> Pixels:
    top, left = box.y // CELL, box.x // CELL
    part = cells[top : -(-(box.y + box.height) // CELL), left : -(-(box.x + box.width) // CELL)]
    # Many times faster than OpenCV's nearest-neighbour resize: a wide integer of equal bytes for each cell.
    whole: Pixels = (part * np.uint64(2**64 - 1)).view(np.uint8).repeat(CELL, 0)
    return np.ascontiguousarray(whole[box._replace(x=box.x % CELL, y=box.y % CELL).slices])


class Cells(NamedTuple):
    area: Pixels
    speckled: Pixels  # through and through
    smooth: Pixels  # has runs of one grey by chance: fluid, and speckle that is clipped, enlarged or compressed


class AreaFinder:
    """For one cine at one frame size."""

    def __init__(self, hints: Sequence[DeclaredRegion]) -> None:
        self._hints = [hint.box for hint in hints if hint.is_tissue]
        self._previous: Pixels | None = None
        self._memory: Pixels | None = None  # frames for which each cell still counts as tissue
        self._sweep_frames: Pixels = np.zeros((1, 1), np.int16)  # and as a strip, by its grain alone

    def find(self, luma: Pixels, strips: Sequence[Box], frames_since: int) -> Cells:
        height, width = luma.shape
        padded = cv2.copyMakeBorder(luma, 0, -height % CELL + 2, 0, -width % CELL + 2, cv2.BORDER_REFLECT_101)
        half = padded[::2].view(np.uint16).astype(np.uint8)  # every other pixel, quickly
        small = half[:-1, :-1]
        across, down = cv2.absdiff(small, half[:-1, 1:]), cv2.absdiff(small, half[1:, :-1])
        texture = _share_above(cv2.min(across, down), 0)
        # Compression gives lettering texture too, but it stays sharp strokes on a plain ground.
        raised = _share_above(cv2.subtract(small, cv2.erode(small, np.ones((5, 5), np.uint8))), 10)
        lettering = (_share_above(across, 60) > 0.06) & (raised < 0.6)
        evidence = texture
        if self._previous is not None:
            evidence = np.maximum(texture, np.minimum(2 * texture, _share_above(cv2.absdiff(small, self._previous), 1)))
        self._previous = small

        declared = _covered(self._hints, texture.shape)
        clear = _opened((evidence > np.where(declared, 2 * FAINT_TEXTURE, CLEAR_TEXTURE)) & ~lettering)
        faint = _opened((evidence > FAINT_TEXTURE) & ~lettering)
        if not clear.any():
            clear = _opened((evidence > 2 * FAINT_TEXTURE) & ~lettering)
        traces, brightness = _covered(strips, texture.shape), _cells(small)
        tissue, sweeps = _sort_patches(clear & ~traces, faint & ~traces, _cells(across), _cells(down), declared)
        self._sweep_frames = np.where(sweeps, MEMORY_FRAMES, np.maximum(self._sweep_frames - frames_since, 0))
        traces |= self._sweep_frames > 0
        tissue = self._remembered(tissue, evidence, frames_since) & ~traces
        hulls = _hulls(tissue)
        area = np.asarray(cv2.dilate(hulls, _NEIGHBOURS, iterations=2), bool) & ~traces
        # Left out as plain, the runs in smooth tissue would stay behind as ragged holes and dashes.
        is_gentle = _share_above(cv2.max(across, down), GENTLE_STEP) == 0
        smooth = _eroded((texture > 0.08) & ((brightness < DARK_GREY) | is_gentle), 2)
        if smooth.any():  # but not the upright gap between two views
            smooth &= _share_above(cv2.dilate(down, np.ones((33, 1), np.uint8)), 0) >= 0.99
        return Cells(area, _eroded(texture > 0.75, 1), smooth | _noisy_fluid(hulls, tissue, small, down))

    def _remembered(self, tissue: Pixels, evidence: Pixels, frames_since: int) -> Pixels:
        """Growth counts at once. Shrinking waits, unless so much went blank that the layout must have changed."""
        memory = self._memory
        if memory is None or ((memory > 0) & (evidence < 0.02)).sum() > 0.15 * (memory > 0).sum():
            memory = np.zeros(tissue.shape, np.int16)
        self._memory = np.where(tissue, MEMORY_FRAMES, np.maximum(memory - frames_since, 0))
        return np.asarray(self._memory > 0)


def _noisy_fluid(hulls: Pixels, tissue: Pixels, small: Pixels, down: Pixels) -> Pixels:
    """Sparse noise with tissue above and below it, and the rim around that. Beside a sector there is no tissue."""
    enclosed = np.maximum.accumulate(tissue) & np.maximum.accumulate(tissue[::-1])[::-1]
    enclosed &= _eroded(hulls, 2)
    is_dim = _eroded(_share_above(small, FLUID_GREY) == 0, 1)
    if not (noisy := enclosed & is_dim).any():
        return np.asarray(noisy)
    noisy &= _share_above(down, 0) > 0
    # Between two views, a column varies only where lettering crosses it.
    varied = (down > 0).sum(0, dtype=np.float32)[None]
    in_gap = (varied <= cv2.dilate(varied, np.ones((1, 3 * CELL), np.uint8)) / 3).reshape(-1, CELL // 2).any(1)
    return np.asarray((cv2.dilate(noisy.astype(np.uint8), _NEIGHBOURS, iterations=4) > 0) & enclosed & ~in_gap)


def _sort_patches(
    clear: Pixels, faint: Pixels, across: Pixels, down: Pixels, declared: Pixels
) -> tuple[Pixels, Pixels]:
    """The textured patches that are tissue, and the band below them whose grain is a strip's: a second opinion."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(faint.astype(np.uint8), connectivity=4)
    left, top, width, height, size = boxes.T

    def total(values: Pixels) -> Pixels:
        return np.bincount(labels.ravel(), values.ravel(), count)

    textured = (total(clear) > 0) & (np.arange(count) > 0)
    sweeps = np.zeros_like(faint)
    if not textured.any():
        return sweeps, sweeps
    major = textured & (size >= MINOR_SHARE * size[textured].max())
    menus = (width > 6 * height) & ((top == 0) | (top + height >= len(faint) - 1)) & (size < size[textured].max())
    textured, major = textured & ~menus, major & ~menus
    # Speckle is wider than it is tall. A spectrum is streaked upright, and M-mode far more along.
    grain = total(across) / np.maximum(total(down), 1e-6)
    b_mode = major & (grain > B_MODE_GRAIN[0]) & (grain < B_MODE_GRAIN[1])
    if b_mode.any():
        first = np.flatnonzero(b_mode)[top[b_mode].argmin()]
        below = textured & (top >= top[first] + height[first]) & (total(declared) < size / 2)
        swept = below & ((grain > 1.0) | ((grain < 0.2) & (width > 1.2 * width[first])))
        if (swept & major).any():
            sweeps[max(top[swept & major].min() - 2, top[first] + height[first]) :] = True
            major &= ~swept
    # Small patches above or below a large one are the echoes around fluid and shadow.
    in_line = np.zeros(count, bool)
    for index in np.flatnonzero(major):
        in_line |= (left >= left[index] - 2) & (left + width <= left[index] + width[index] + 2)
    return (major | (textured & in_line) | (textured & (total(declared) > size / 2)))[labels], sweeps


def _hulls(cells: Pixels) -> Pixels:
    """Each patch's convex hull, which takes in its cysts, shadows and annotations."""
    filled = np.zeros(cells.shape, np.uint8)
    for outline in cv2.findContours(cells.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(filled, cv2.convexHull(outline), 1)
    return filled
