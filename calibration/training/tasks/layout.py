"""What the layout network is trained to do: tell B-mode, strips, colour maps and the rest apart on drawn screens."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....engines.masks.cells import GRID, PLANES, SAMPLES, Kind, cell_features
from ....engines.pixels.arrays import Pixels
from ...data.scenes import even_scene, raw_scene, vendor_scene
from ...data.screens.layouts import draw_screen
from ...data.screens.views import Source
from ...export.onnx_file import export_onnx
from ...networks.layout import LayoutNet
from ...recipe import LayoutRecipe

SCREENS_IN_PLAY = 2000
NEW_SCREENS_PER_STEP = 2
SIMULATED_SCANS = 300
SIMULATED_SHARE = 0.3
SCENES = (raw_scene, even_scene, vendor_scene)  # the simulated scans are of these, in turn
BRIGHTNESS_PLANE = 2
BLANK_WEIGHT = 0.25  # nothing tells black fluid from a black ground, and filtering changes neither


class LayoutTask:
    def __init__(self, recipe: LayoutRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = LayoutNet(*recipe.widths)
        self._recipe = recipe
        self._scans = scans
        self._device = device
        self._screen = lru_cache(2 * SCREENS_IN_PLAY)(self._make_screen)
        self._source = cache(self._make_source)
        self._costs = torch.ones(len(Kind), device=device)
        self._costs[Kind.STRIP] = recipe.miss_cost

    def loss(self, step: int) -> Tensor:
        rng = np.random.default_rng([self._recipe.seed, 0, step])
        indices = step * NEW_SCREENS_PER_STEP + rng.integers(SCREENS_IN_PLAY, size=self._recipe.screens)
        pairs = zip(*(self._screen(int(index)) for index in indices), strict=True)
        planes, shares = (torch.from_numpy(np.stack(each)).to(self._device).float() for each in pairs)
        logits = self.network(planes.contiguous(memory_format=torch.channels_last)).float().contiguous()
        return functional.cross_entropy(logits, shares / 255, self._costs)

    def export(self, path: Path) -> list[Path]:
        network = nn.Sequential(self.network, nn.Softmax(1))
        return [export_onnx(network, {"planes": (1, PLANES, GRID, GRID)}, "shares", 1, path)]

    def _make_source(self, index: int) -> Source:
        """The real scans come first."""
        if index < len(self._scans):
            return Source.of(self._scans[index])
        make_scene = SCENES[index % len(SCENES)]
        return Source.of(make_scene(np.random.default_rng([self._recipe.seed, 1, index])).speckled)

    def _make_screen(self, index: int) -> tuple[Pixels, Pixels]:
        """The network's input, and how much of each cell is of each kind, from 0 to 255, times its weight."""
        rng = np.random.default_rng([self._recipe.seed, 2, index])

        def any_source() -> Source:
            if rng.random() < SIMULATED_SHARE:
                return self._source(len(self._scans) + int(rng.integers(SIMULATED_SCANS)))
            return self._source(int(rng.integers(len(self._scans))))

        screen = draw_screen(rng, any_source)
        kinds = cv2.resize(screen.kinds, (SAMPLES * GRID,) * 2, interpolation=cv2.INTER_NEAREST_EXACT)
        planes = ((kinds == kind).view(np.uint8) * np.uint8(255) for kind in map(int, Kind))
        shares = [cv2.resize(plane, (GRID, GRID), interpolation=cv2.INTER_AREA) for plane in planes]
        features = cell_features(screen.pixels)
        is_blank = cv2.morphologyEx(features[BRIGHTNESS_PLANE], cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
        return features, (np.stack(shares) * np.where(is_blank, np.float32(BLANK_WEIGHT), 1)).astype(np.uint8)
