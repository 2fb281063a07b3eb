"""What the overlay network is trained to do: find drawn graphics on real and simulated tissue."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....engines.errors import UnspeckleError
from ....engines.masks.features import STRIDE, overlay_features
from ....engines.pixels.arrays import Floats, Pixels
from ....stream.simulation.anatomy import random_tissue
from ....stream.simulation.probe import Probe
from ....stream.simulation.scanner import random_probe, random_processing, scan
from ...data.screens.crops import draw_crop
from ...export.onnx_file import export_onnx
from ...networks.overlays import OverlayNet
from ...recipe import OverlayRecipe

CROPS_IN_PLAY = 3000
NEW_CROPS_PER_STEP = 4
SIMULATED_SCANS = 300
REAL_SHARE = 0.65  # of the backgrounds
RIM_COST = 0.3  # of sparing tissue right beside a graphic


class OverlayTask:
    def __init__(self, recipe: OverlayRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = OverlayNet(*recipe.widths)
        self._recipe = recipe
        self._scans = scans
        self._device = device
        self._fonts = sorted(font for folder in recipe.font_folders for font in Path(folder).glob("*.ttf"))
        if not self._fonts:
            raise UnspeckleError("no .ttf font in the recipe's font_folders; install those that it names")
        self._crop = lru_cache(2 * CROPS_IN_PLAY)(self._make_crop)
        self._simulated = lru_cache(SIMULATED_SCANS)(self._simulate)

    def loss(self, step: int) -> Tensor:
        rng = np.random.default_rng([self._recipe.seed, 0, step])
        indices = step * NEW_CROPS_PER_STEP + rng.integers(CROPS_IN_PLAY, size=self._recipe.crops)
        crops = zip(*(self._crop(int(index)) for index in indices), strict=True)
        features, graphic, cost = (torch.from_numpy(np.stack(each)).to(self._device).float() for each in crops)
        return functional.binary_cross_entropy_with_logits(self.network(features)[:, 0], graphic, cost)

    def export(self, path: Path) -> list[Path]:
        return [export_onnx(self.network, {"features": (1, None, None, 4)}, "logits", STRIDE // 2, path)]

    def _simulate(self, index: int) -> Pixels:
        rng = np.random.default_rng([self._recipe.seed, 1, index])
        probe = random_probe(rng)
        processing = random_processing(rng)
        if rng.random() < 0.65:  # fine raw speckle is like lettering, and the nulls of coarse speckle like lines
            axial_px = rng.uniform(0.6, 1.3) if rng.random() < 0.5 else rng.uniform(2, 4.5)
            probe = Probe(axial_px, axial_px * rng.uniform(1.1, 2.5))
            processing = replace(processing, smoothing_px=0.0, speckle_share=1.0)
        return scan(rng, random_tissue(rng, 256, 256), probe, processing).speckled

    def _make_crop(self, index: int) -> tuple[Pixels, Pixels, Floats]:
        """The network's input, the 2×2 cells that hold a graphic, and what an error costs in each cell."""
        rng = np.random.default_rng([self._recipe.seed, 2, index])
        if rng.random() < REAL_SHARE:
            source = self._scans[int(rng.integers(len(self._scans)))]
        else:
            source = self._simulated(int(rng.integers(SIMULATED_SCANS)))
        crop = draw_crop(rng, source, self._fonts, self._recipe.dark_share)
        graphic, faint = (_halved(each) for each in (crop.graphics, crop.faint_graphics))
        # Missing a graphic is far worse than sparing some tissue, most of all right beside one.
        cost = np.where(cv2.dilate(graphic, np.ones((3, 3), np.uint8)), np.float32(RIM_COST), np.float32(1))
        cost[faint > 0] = 0  # what cannot be seen cannot be learnt
        cost[graphic > 0] = self._recipe.miss_cost
        return overlay_features(crop.pixels), graphic, cost


def _halved(mask: Pixels) -> Pixels:
    rows = mask[::2] | mask[1::2]
    return np.asarray(rows[:, ::2] | rows[:, 1::2], np.uint8)
