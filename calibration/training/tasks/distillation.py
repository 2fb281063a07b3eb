"""Progressive distillation (Salimans and Ho, 2022): each student learns to do two of its teacher's steps in one.

No student sees a clean image. As the sampler starts without noise, it learns at the points of its teacher's own path.
"""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ....engines.pixels.arrays import Pixels
from ....engines.runtimes.contract import STRIDE
from ....engines.runtimes.diffusion import SAMPLER_INPUTS, step_times, stride_weights
from ...data.batches import check_crop
from ...data.pairs import Pairs
from ...export.onnx_file import IMAGE, export_onnx
from ...networks.ddpm import Diffusion, SamplerStep, smooth_l1
from ...recipe import DistillationRecipe

ENGINE_STEPS = (4, 2, 1)


def student_path(output: Path, steps: int) -> Path:
    return output.with_stem(f"{output.stem}-{steps}")


class DistillationTask:
    def __init__(
        self, teacher: Diffusion, recipe: DistillationRecipe, scans: Sequence[Pixels], device: torch.device
    ) -> None:
        check_crop(recipe.data, teacher.unet.stride)
        self._recipe = recipe
        self._pairs = Pairs(recipe.data, recipe.seed, scans, device)
        self._counts = [recipe.teacher_steps // 2**halvings for halvings in range(recipe.rounds + 1)]
        self._models = [teacher.to(device), *(copy.deepcopy(teacher) for _ in range(recipe.rounds))]
        for student in self._models[1:]:
            student.predicts_noise = False
        self.network = nn.ModuleList(self._models[1:])

    def _round_at(self, step: int) -> int:
        return step * self._recipe.rounds // self._recipe.steps

    def loss(self, step: int) -> Tensor:
        halvings = self._round_at(step)
        teacher = self._models[halvings]
        student = self._models[halvings + 1]
        steps = self._counts[halvings + 1]
        if step == 0 or halvings != self._round_at(step - 1):
            student.load_state_dict(teacher.state_dict())
        scan, _ = self._pairs.at(step)
        states = torch.stack(list(teacher.path(scan, 2 * steps))[::2])
        places = np.random.default_rng([self._recipe.seed, 3, step]).integers(steps, size=len(scan)).tolist()
        times = [step_times(steps)[place] for place in places]
        crops = range(len(scan))
        start = states[places, crops]
        end = states[[place + 1 for place in places], crops]
        weights = torch.tensor([stride_weights(time, max(time - 1 / steps, 0)) for time in times], device=scan.device)
        keep, take = weights.T[..., None, None, None]
        wanted = (end - keep * start) / take  # the correction that would make one step land there
        size = wanted.abs().mean((1, 2, 3), keepdim=True) + 0.01
        return smooth_l1((student.estimate(scan, start, times) - scan - wanted) / size)

    def export(self, path: Path) -> list[Path]:
        written = []
        for student, steps in zip(self._models, self._counts, strict=True):
            if steps in ENGINE_STEPS:
                inputs = dict(zip(SAMPLER_INPUTS, (IMAGE, IMAGE, (steps,)), strict=True))
                sampler = SamplerStep(student, steps)
                written.append(export_onnx(sampler, inputs, "estimate", STRIDE, student_path(path, steps)))
        return written
