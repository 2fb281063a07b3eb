"""What a `prssd` with memory is trained to do: stills as any `prssd`, and cines through time."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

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
        on_stills = loss_on_stills(self.network.still, batch.still, batch.still_truth, real, self._recipe.loss)
        return self._recipe.cines.stills * on_stills + self._on_cines(batch)

    def export(self, path: Path) -> list[Path]:
        return [export_with_memory(self.network, path)]

    def _on_cines(self, batch: CineBatch) -> Tensor:
        """On every frame but the first, which is a still."""
        weights, cine_weights = self._recipe.loss, self._recipe.cines
        speckled, truth, places = (each[1:].flatten(0, 1) for each in (batch.speckled, batch.truth, batch.places))
        was_tissue = moved(batch.tissue[:-1].flatten(0, 1), places, "nearest")
        is_inside = (places.abs() < 1).all(-1).unsqueeze(1)
        known = batch.tissue[1:].flatten(0, 1) * was_tissue * is_inside
        kept, recalled, gates = self._through_time(batch, known.view_as(batch.speckled[1:]))
        result = kept[:, :1]

        grain = grain_of(speckled, truth)
        change = truth - moved(batch.truth[:-1].flatten(0, 1), places)
        # What has just come, moved or gone weighs more: the past may confirm the present, but never replace it.
        has_changed = (change.abs() / grain).clamp(max=1) * known
        weight = detail_weight(truth, grain, weights.detail) + cine_weights.change * has_changed
        result_step, mean_step = (kept - recalled).chunk(2, 1)
        boiling = mean_step.lerp(result_step, DEFAULT_STRENGTH) - change
        return (
            rms(result - truth, grain, weight)
            + weights.ssim * ssim_loss(result, truth)
            + cine_weights.steadiness * rms(boiling, grain, known)
            + cine_weights.gates * gate_loss(gates, change / grain, known)
        )

    def _through_time(self, batch: CineBatch, known: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each frame but the first: its result and mean, those of the frame before moved onto it, and its gates."""
        kept = torch.cat([self.network.still(batch.speckled[0]), batch.speckled[0]], 1)
        frames = []
        for image, places, is_known in zip(batch.speckled[1:], batch.places[1:], known, strict=True):
            recalled = moved(kept, places)
            kept, gates = with_memory(self.network, image, recalled, is_known)
            frames.append((kept, recalled, gates))
        kept, recalled, gates = map(torch.cat, zip(*frames, strict=True))
        return kept, recalled, gates
