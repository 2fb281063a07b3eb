"""How the tissue has moved between two scans: Lucas-Kanade on cells, from coarse to fine."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from ...pixels.arrays import Floats, Pixels
from .contract import EQUATION_TERMS, MOTION_CELL_PX, MOTION_LEVELS, MOTION_NOISE, MOTION_PASSES, limits_of_pass
from .loops import match_cells, solve_cells


@dataclass(frozen=True)
class Pyramid:
    """What is kept of a scan to find motion in."""

    levels: list[Floats]  # at a half, a quarter and an eighth of its size
    usable: Pixels  # for each cell, whether it is all tissue

    @classmethod
    def of(cls, image: Floats, tissue: Pixels) -> Self:
        """Both have sides that are multiples of MOTION_CELL_PX."""
        levels = []
        for _ in range(MOTION_LEVELS):
            image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            levels.append(image)
        bands = tissue.reshape(-1, MOTION_CELL_PX, tissue.shape[1]).min(1)
        return cls(levels, bands.reshape(len(bands), -1, MOTION_CELL_PX).min(2))


def find_motion(now: Pyramid, before: Pyramid) -> Floats:
    """(2, rows, columns): how many pixels across and down from each cell its tissue lay in the scan before."""
    usable = now.usable & before.usable
    motion = np.zeros((2, *usable.shape), np.float32)
    equations = np.empty((*usable.shape, EQUATION_TERMS), np.float32)
    for level in MOTION_PASSES:
        match_cells(now.levels[level - 1], before.levels[level - 1], usable, motion, level, MOTION_NOISE, equations)
        tent = 1 - abs(np.arange(-level, level + 1, dtype=np.float32)) / (level + 1)
        pooled = cv2.sepFilter2D(equations, -1, tent, tent, borderType=cv2.BORDER_CONSTANT)
        solve_cells(pooled, *limits_of_pass(level), motion)
    return motion
