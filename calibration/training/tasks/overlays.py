"""What the overlay network is trained to do: find drawn graphics on real and simulated tissue."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ....engines.errors import UnspeckleError
from ....engines.masks.features import STRIDE, overlay_features
from ....engines.pixels.arrays import Floats, Pixels
from ....stream.simulation.anatomy import random_tissue
from ....stream.simulation.fields import blur, log_uniform
from ....stream.simulation.probe import Probe
from ....stream.simulation.scanner import Processing, random_probe, random_processing, scan
from ...data.graphics import draw_graphic
from ...export.onnx_file import export_onnx
from ...networks.overlays import OverlayNet
from ...recipe import OverlayRecipe

CROP_PX = 128
CROPS_IN_PLAY = 3000
NEW_CROPS_PER_STEP = 4
SIMULATED_SCANS = 1200
REAL_SHARE = 0.55  # of the backgrounds
RIM_DISCOUNT = 0.7  # off the cost of sparing tissue right beside a graphic
FAINTEST_VISIBLE = 25  # grey levels between a graphic and the tissue under it
LEAST_COVERAGE = 0.06  # of a pixel, for it to count as a graphic's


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
        features, graphic, rim = (torch.from_numpy(np.stack(each)).to(self._device).float() for each in crops)
        # Missing a graphic is far worse than sparing some tissue, most of all right beside one.
        weight = 1 + (self._recipe.miss_cost - 1) * graphic - RIM_DISCOUNT * (rim - graphic)
        return functional.binary_cross_entropy_with_logits(self.network(features)[:, 0], graphic, weight)

    def export(self, path: Path) -> list[Path]:
        return [export_onnx(self.network, {"features": (1, None, None, 4)}, "logits", STRIDE // 2, path)]

    def _simulate(self, index: int) -> Pixels:
        rng = np.random.default_rng([self._recipe.seed, 1, index])
        probe = random_probe(rng)
        processing = random_processing(rng)
        if rng.random() < 0.5:  # fine raw speckle is the most like lettering
            axial_px = rng.uniform(0.6, 1.3)
            probe = Probe(axial_px, axial_px * rng.uniform(1.1, 2.5))
            processing = replace(processing, smoothing_px=0.0, speckle_share=1.0)
        return scan(rng, random_tissue(rng, 256, 256), probe, processing).speckled

    def _make_crop(self, index: int) -> tuple[Pixels, Pixels, Pixels]:
        """The network's input, the 2×2 cells that hold a graphic, and those cells with their neighbours."""
        rng = np.random.default_rng([self._recipe.seed, 2, index])
        image = self._background(rng)
        covered = np.zeros((CROP_PX, CROP_PX), np.float32)
        soften = rng.uniform(0.4, 0.9) if rng.random() < 0.2 else 0  # as by a video scaler
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
            for coverage, grey in self._graphic_layers(rng):
                if soften:
                    coverage = blur(coverage, soften, soften)
                # What cannot be seen cannot be learnt.
                visible = blur(abs(grey - image) * coverage, 2, 2) > FAINTEST_VISIBLE * blur(coverage, 2, 2)
                image = image + coverage * (grey - image)
                covered = np.maximum(covered, coverage * visible)
        quality = int(rng.integers(60, 96)) if rng.random() < 0.25 else None
        cells = (covered > LEAST_COVERAGE).reshape(CROP_PX // 2, 2, -1, 2)
        graphic = np.asarray(cells.any((1, 3)), np.uint8)
        rim = cv2.dilate(graphic, np.ones((3, 3), np.uint8))
        return overlay_features(Processing(jpeg_quality=quality).store(image)), graphic, rim

    def _graphic_layers(self, rng: Generator) -> list[tuple[Floats, float]]:
        """The coverage and the grey of each layer of one graphic, from the bottom up."""
        alpha = draw_graphic(rng, CROP_PX, self._fonts) / np.float32(255)
        bright = 255 if rng.random() < 0.4 else rng.uniform(120, 255)
        if self._recipe.dark_share and rng.random() < self._recipe.dark_share:
            dark = 0 if rng.random() < 0.7 else rng.uniform(0, 40)
            return [(alpha, dark)]
        if rng.random() >= 0.2:
            return [(alpha, bright)]
        if rng.random() < 0.6:
            outline = cv2.dilate(alpha, np.ones((3, 3), np.uint8))
            return [(outline, 0), (alpha, bright)]
        shadow = np.roll(alpha, (1, 1), (0, 1))
        return [(shadow, 0), (alpha, bright)]

    def _background(self, rng: Generator) -> Floats:
        if rng.random() < REAL_SHARE:
            source = self._scans[int(rng.integers(len(self._scans)))]
        else:
            source = self._simulated(int(rng.integers(SIMULATED_SCANS)))
        image = _distorted_crop(rng, source)
        for _ in range(rng.choice([0, 0, 0, 1, 3])):
            image = image + _bright_echo(rng)
        if rng.random() < 0.3:
            _cut_off_part(rng, image)
        return image.clip(0, 255)


def _distorted_crop(rng: Generator, source: Pixels) -> Floats:
    """Shrunk, turned as at the side of a wide sector, or sharpened, tissue comes closest to lettering."""
    scale = log_uniform(rng, 0.4, 1.5) if rng.random() < 0.5 else 1.0
    turn = rng.uniform(-90, 90) if rng.random() < 0.35 else 0.0
    y, x = (int(rng.uniform(0.2, 0.8) * side) for side in source.shape)
    warp = cv2.getRotationMatrix2D((x, y), turn, scale)
    warp[:, 2] += (CROP_PX // 2 - x, CROP_PX // 2 - y)  # which brings that point to the crop's middle
    image: Floats = cv2.warpAffine(source, warp, (CROP_PX, CROP_PX), borderMode=cv2.BORDER_REFLECT_101)
    image = image[:, :: rng.choice([1, -1])].astype(np.float32) * log_uniform(rng, 0.7, 1.8)
    if rng.random() < 0.2:
        image += rng.uniform(0, 1.2) * (image - blur(image, 1.5, 1.5))
    return image


def _bright_echo(rng: Generator) -> Floats:
    """A needle or a calcification. These are tissue, however bright."""
    start = rng.integers(0, CROP_PX, 2)
    reach = rng.normal(0, (120, 50))
    is_needle = rng.random() < 0.4
    end = start + reach if is_needle else start
    echo: Floats = np.zeros((CROP_PX, CROP_PX), np.float32)
    cv2.line(echo, start.tolist(), end.astype(int).tolist(), 1.0, int(rng.integers(1, 7)))
    axial = rng.uniform(0.9, 1.8)
    echo = blur(echo, axial, axial * rng.uniform(1, 2.5))
    return np.asarray(echo * (rng.uniform(80, 260) / max(echo.max(), 1e-3)))


def _cut_off_part(rng: Generator, image: Floats) -> None:
    """As at the edge of the image area, which is slanted or upright."""
    corners = rng.integers(-CROP_PX, 2 * CROP_PX, (4, 2)).astype(np.int32)
    if rng.random() < 0.5:
        (left, top), (right, bottom) = corners[:2]
        corners = np.array([(left, top), (left, bottom), (right, bottom), (right, top)])
    cv2.fillPoly(image, [corners], float(rng.choice([0, 0, int(rng.integers(70))])))
