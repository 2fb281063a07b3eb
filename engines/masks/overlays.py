"""Finds text, calipers and lines over tissue, with a small network on the CPU."""

import math
import os
import statistics
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..catalogue import WEIGHTS
from ..compute.tiles import Place, in_tiles
from ..pixels.arrays import Floats, Pixels
from .features import overlay_features

NETWORK = WEIGHTS / "overlays.onnx"
SURE, LIKELY = 3.0, 0.0  # logits
HYSTERESIS = 1.0  # keeps a graphic's mask from flickering
BESIDE_REACH = 6  # how far a likely pixel may be from a sure one, at half size
TILE, CONTEXT = 64, 16  # pixels that are judged together, and those around them that the network also sees
TILES_AT_ONCE = 4
MOST_TILED = 0.35  # of all tiles: beyond that, the whole picture is quicker
# A change of sharpness, in grey levels, calls for a look if it is so many times the tissue's own, within limits.
UNUSUAL_CHANGE, LEAST_CHANGE, MOST_CHANGE = 2.0, 24, 48
CRISP = 60  # a graphic that is less sharp may be speckle, or may go without a sharp change
SPARE_BATCH_EVERY_FRAMES = 3  # even with no tile due, which catches what fades in slowly
_CELL = 8
_BATCH_ROWS = TILES_AT_ONCE * (TILE // 2 + CONTEXT)
_BESIDE = np.ones((2 * BESIDE_REACH + 1, 2 * BESIDE_REACH + 1), np.uint8)


@cache
def _compiled(process: int, threads: int | None) -> tuple[Any, Any]:
    """For whole pictures and for tiles. All the engines of a process share them, and a fork compiles its own."""
    from ..runtimes.openvino.core import compile_options, core, ov

    prepared = ov.preprocess.PrePostProcessor(core().read_model(NETWORK))
    prepared.input().tensor().set_element_type(ov.Type.u8)
    model = prepared.build()
    # For any size, as whole pictures are too rare to gain from compiling for each.
    whole = core().compile_model(model, "CPU", compile_options(threads))
    model.reshape([1, _BATCH_ROWS, TILE // 2 + CONTEXT, 4])
    # One thread, as others would only spin on the cores that the other stages need.
    return whole, core().compile_model(model, "CPU", compile_options(1))


class OverlayNetwork:
    def __init__(self, threads: int | None) -> None:
        self._whole, self._tiles = (each.create_infer_request() for each in _compiled(os.getpid(), threads))

    def grade(self, luma: Pixels, before: Pixels, *, tiled: bool = False) -> Pixels:
        """As `graded`, at half size. `before` is the last result there. `tiled` takes a column of whole batches."""
        request = self._tiles if tiled else self._whole
        height, width = before.shape
        features = overlay_features(luma)

        def infer(place: Place) -> Floats:
            return np.asarray(request.infer(features[place][None], share_inputs=True, share_outputs=True)[0][0, 0])

        if tiled:
            logits = np.vstack([infer(np.s_[y : y + _BATCH_ROWS, :]).copy() for y in range(0, height, _BATCH_ROWS)])
        else:
            logits = in_tiles(infer, (len(features), features.shape[1]))
        return graded(logits[:height, :width], before)


def graded(logits: Floats, before: Pixels) -> Pixels:
    """0 for tissue, 1 for a likely graphic and 2 for a sure one. What was one `before` needs a little less."""
    lifted = logits + np.float32(HYSTERESIS) * (before > 0)
    return np.asarray((lifted > LIKELY).view(np.uint8) + (lifted > SURE).view(np.uint8))


def kept(grades: Pixels) -> Pixels:
    """255 on graphics. Likely pixels count only beside sure ones. Alone they are sharp speckle."""
    is_graphic = (grades > 0) & (cv2.dilate(grades, _BESIDE) == 2)
    return np.asarray(is_graphic.view(np.uint8) * np.uint8(255))


def judged(logits: Floats, before: Pixels) -> Pixels:
    return kept(graded(logits, before))


class OverlayTracker:
    """Follows the graphics in one box of one cine. Graphics come and go sharply, so it looks only where that is."""

    def __init__(self, height: int, width: int) -> None:
        self._grid = (math.ceil(height / TILE), math.ceil(width / TILE))
        self._half_size = (math.ceil(height / 2), math.ceil(width / 2))
        # The graphics at half size, over whole tiles and with their context all round.
        self._found = np.zeros([side * TILE // 2 + CONTEXT for side in self._grid], np.uint8)
        self._grades = np.zeros_like(self._found)
        self._sharpness = np.zeros((height, width), np.uint8)
        self._is_doubtful = np.zeros(self._grid, bool)  # such a tile is looked at in every frame
        self._looked_at = np.zeros(self._grid, np.int64)  # in which frame
        self._frames = 0

    def follow(self, luma: Pixels, network: OverlayNetwork, *, everywhere: bool) -> Pixels:
        """255 on graphics, at half size."""
        self._frames += 1
        is_due = self._changed_tiles(luma) | self._is_doubtful
        (height, width), edge = self._half_size, CONTEXT // 2
        picture = np.s_[edge : edge + height, edge : edge + width]
        found = self._found[picture]
        if everywhere or self._frames == 1 or is_due.sum() + TILES_AT_ONCE > MOST_TILED * is_due.size:
            self._grades[picture] = network.grade(luma, found)
            is_looked_at = np.ones(self._grid, bool)
        else:
            is_looked_at = self._whole_batches(is_due)
            self._look_at(np.argwhere(is_looked_at).tolist(), luma, network)
        if is_looked_at.any():
            found[:] = kept(self._grades[picture])
            self._looked_at[is_looked_at] = self._frames
            self._is_doubtful[is_looked_at] = False
            for row, column in np.argwhere(is_looked_at & self._tiles_with_graphics()).tolist():
                self._is_doubtful[row, column] = _tile(self._sharpness, row, column, TILE).max() < CRISP
        return np.ascontiguousarray(found)

    def _tiles_with_graphics(self) -> Pixels:
        inner = slice(CONTEXT // 2, -CONTEXT // 2)
        return _most_in_tiles(self._found[inner, inner], self._grid) > 0

    def _changed_tiles(self, luma: Pixels) -> Pixels:
        from .loops import sharpness_change

        rows, columns = self._grid
        change = np.empty((rows * TILE // _CELL, columns * TILE), np.uint8)
        sharpness_change(luma, self._sharpness, _CELL, change)
        # The largest change in each tile and a cell around it, as a graphic's faint rim may lie in the next tile.
        tiles = _most_in_tiles(cv2.dilate(change, np.ones((3, _CELL + 1), np.uint8)), self._grid)
        # Among few tiles, the graphics themselves could pass for the usual.
        changes = tiles[tiles > 0].tolist()
        usual = statistics.median(changes) if len(changes) > tiles.size / 3 else 0
        return np.asarray(tiles >= min(max(UNUSUAL_CHANGE * usual, LEAST_CHANGE), MOST_CHANGE))

    def _whole_batches(self, is_due: Pixels) -> Pixels:
        """The tiles that are due. Those that have waited longest fill up the last batch."""
        wanted = int(is_due.sum())
        if self._frames % SPARE_BATCH_EVERY_FRAMES == 0:
            wanted += 1
        count = TILES_AT_ONCE * math.ceil(wanted / TILES_AT_ONCE)
        by_urgency = np.argsort(np.where(is_due, -1, self._looked_at), axis=None, kind="stable")
        is_chosen = np.zeros(self._grid, bool)
        is_chosen.flat[by_urgency[:count]] = True
        return is_chosen

    def _look_at(self, tiles: list[list[int]], luma: Pixels, network: OverlayNetwork) -> None:
        """They go through the network as one column, each with its context."""
        if not tiles:
            return
        below, right = (CONTEXT + -side % TILE for side in luma.shape)
        padded = cv2.copyMakeBorder(luma, CONTEXT, below, CONTEXT, right, cv2.BORDER_REFLECT_101)
        pictures = [_tile(padded, row, column, TILE, 2 * CONTEXT) for row, column in tiles]
        known = [_tile(self._found, row, column, TILE // 2, CONTEXT) for row, column in tiles]
        results = network.grade(np.vstack(pictures), np.vstack(known), tiled=True)
        inner = np.s_[CONTEXT // 2 : -CONTEXT // 2, CONTEXT // 2 : -CONTEXT // 2]
        for (row, column), result in zip(tiles, np.split(results, len(known)), strict=True):
            _tile(self._grades, row, column, TILE // 2, CONTEXT)[inner] = result[inner]


def _most_in_tiles(plane: Pixels, grid: tuple[int, int]) -> Pixels:
    rows, columns = grid
    return np.asarray(plane.reshape(rows, -1, plane.shape[1]).max(1).reshape(rows, columns, -1).max(2))


def _tile(plane: Pixels, row: int, column: int, side: int, extra: int = 0) -> Pixels:
    return plane[row * side : (row + 1) * side + extra, column * side : (column + 1) * side + extra]
