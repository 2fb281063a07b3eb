"""What the strip network is trained to do: find drawn M-mode and spectra among real and simulated B-mode."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....engines.masks.strips import GRID, PLANES, strip_features
from ....engines.pixels.arrays import Pixels
from ...data.layouts import draw_screen
from ...data.scenes import even_scene, raw_scene, vendor_scene
from ...export.onnx_file import export_onnx
from ...networks.strips import StripNet
from ...recipe import StripRecipe

SCREENS_IN_PLAY = 2000
NEW_SCREENS_PER_STEP = 2
SIMULATED_SCANS = 400
SIMULATED_SHARE = 0.4
SCENES = (raw_scene, raw_scene, vendor_scene, even_scene)  # the simulated scans are of these, in turn


class StripTask:
    def __init__(self, recipe: StripRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = StripNet(*recipe.widths)
        self._recipe = recipe
        self._scans = scans
        self._device = device
        self._screen = lru_cache(2 * SCREENS_IN_PLAY)(self._make_screen)
        self._simulated = lru_cache(SIMULATED_SCANS)(self._simulate)

    def loss(self, step: int) -> Tensor:
        rng = np.random.default_rng([self._recipe.seed, 0, step])
        indices = step * NEW_SCREENS_PER_STEP + rng.integers(SCREENS_IN_PLAY, size=self._recipe.screens)
        pairs = zip(*(self._screen(int(index)) for index in indices), strict=True)
        screens, strips = (torch.from_numpy(np.stack(each)).to(self._device).float() for each in pairs)
        weight = 1 + (self._recipe.miss_cost - 1) * strips
        logits = self.network(screens.contiguous(memory_format=torch.channels_last)).float()
        return functional.binary_cross_entropy_with_logits(logits, strips, weight)

    def export(self, path: Path) -> list[Path]:
        return [export_onnx(self.network, {"planes": (1, PLANES, *GRID)}, "logits", 1, path)]

    def _simulate(self, index: int) -> Pixels:
        make_scene = SCENES[index % len(SCENES)]
        return make_scene(np.random.default_rng([self._recipe.seed, 1, index])).speckled

    def _make_screen(self, index: int) -> tuple[Pixels, Pixels]:
        rng = np.random.default_rng([self._recipe.seed, 2, index])

        def any_scan() -> Pixels:
            if rng.random() < SIMULATED_SHARE:
                return self._simulated(int(rng.integers(SIMULATED_SCANS)))
            return self._scans[int(rng.integers(len(self._scans)))]

        screen, strip = draw_screen(rng, any_scan)
        cells = np.zeros(GRID, bool)
        if strip:
            down, across = np.divide(GRID, screen.shape)
            rows = slice(int(strip.y * down), int(np.ceil((strip.y + strip.height) * down)))
            columns = slice(int(strip.x * across), int(np.ceil((strip.x + strip.width) * across)))
            cells[rows, columns] = True
        return strip_features(screen), cells[None]
