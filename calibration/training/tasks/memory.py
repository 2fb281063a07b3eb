"""What a `prssd` with memory is trained to do: stills as any `prssd`, and cines through time."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ....engines.catalogue import DEFAULT_STRENGTH
from ....engines.pixels.arrays import Pixels
from ...data.batches import RealCrops, check_crop, scene_shares
from ...data.cine_batches import CineBatch, CineCrops
from ...data.cines import SceneMaker
from ...data.grain import grain_filters
from ...data.scenes import training_scene
from ...export.onnx_file import export_with_memory
from ...networks.memory import MemoryUNet, moved, with_memory
from ...recipe import MemoryRecipe
from ..losses import detail_weight, gate_loss, grain_of, rms, ssim_loss
from .prssd import loss_on_stills

STEPS_PER_FRESH_START = 3  # one step in so many grades the first frames of its cines, and the others the last


class _Frame(NamedTuple):
    kept: Tensor  # its result and running mean
    recalled: Tensor  # those of the frame before, moved onto it
    gates: Tensor
    known: Tensor  # 1 where it has a past


class MemoryTask:
    """`make_scene` replaces the general simulator."""

    def __init__(
        self, recipe: MemoryRecipe, scans: Sequence[Pixels], device: torch.device, make_scene: SceneMaker | None = None
    ) -> None:
        self.network = MemoryUNet(recipe.network.widths, recipe.network.depths, recipe.network.decoder_depths)
        check_crop(recipe.data, self.network.stride)
        self._real = RealCrops(recipe.data, recipe.seed, scans, device)
        make_scene = make_scene or partial(
            training_scene, grains=grain_filters(scans), shares=scene_shares(recipe.data)
        )
        self._cines = CineCrops(recipe, make_scene, device)
        self._recipe = recipe

    def loss(self, step: int) -> Tensor:
        batch, real = self._cines.at(step), self._real.at(step)
        cines = self._recipe.cines
        graded = min(cines.graded_frames, cines.frames - 1)
        start = 0 if step % STEPS_PER_FRESH_START == 0 else cines.frames - 1 - graded
        on_cines = self._on_cines(batch, start, start + graded)
        on_stills = loss_on_stills(self.network.still, batch.still, batch.still_truth, real, self._recipe.loss)
        return cines.stills * on_stills + on_cines

    def export(self, path: Path) -> list[Path]:
        return [export_with_memory(self.network, path)]

    def _on_cines(self, batch: CineBatch, start: int, last: int) -> Tensor:
        """On the frames after `start`, up to `last`. Those before only give them a past."""
        weights, cine_weights = self._recipe.loss, self._recipe.cines
        with torch.set_grad_enabled(start == 0):
            kept = torch.cat([self.network.still(batch.speckled[0]), batch.speckled[0]], 1)
            for frame in range(1, start + 1):
                kept = self._next_frame(batch, frame, kept).kept
        torch.clear_autocast_cache()  # which may now hold weights that take no gradient
        graded = []
        for frame in range(start + 1, last + 1):
            graded.append(self._next_frame(batch, frame, kept))
            kept = graded[-1].kept
        kept, recalled, gates, known = map(torch.cat, zip(*graded, strict=True))
        result = kept[:, :1]

        frames = slice(start + 1, last + 1)
        speckled, truth, places = (each[frames].flatten(0, 1) for each in (batch.speckled, batch.truth, batch.places))
        grain = grain_of(speckled, truth)
        change = truth - moved(batch.truth[start:last].flatten(0, 1), places)
        # What has just come, moved or gone weighs more: the past may confirm the present, but never replace it.
        has_changed = (change / grain).square().clamp(max=1) * known
        weight = detail_weight(truth, grain, weights.detail) + cine_weights.change * has_changed
        result_step, mean_step = (kept - recalled).chunk(2, 1)
        boiling = mean_step.lerp(result_step, DEFAULT_STRENGTH) - change
        return (
            rms(result - truth, grain, weight)
            + weights.ssim * ssim_loss(result, truth)
            + cine_weights.steadiness * rms(boiling, grain, known)
            + cine_weights.gates * gate_loss(gates, change / grain, known)
        )

    def _next_frame(self, batch: CineBatch, frame: int, kept_before: Tensor) -> _Frame:
        places = batch.places[frame]
        is_inside = torch.maximum(places[..., 0].abs(), places[..., 1].abs()).unsqueeze(1) < 1
        known = batch.tissue[frame] * moved(batch.tissue[frame - 1], places, "nearest") * is_inside
        recalled = moved(kept_before, places)
        kept, gates = with_memory(self.network, batch.speckled[frame], recalled, known)
        return _Frame(kept, recalled, gates, known)
