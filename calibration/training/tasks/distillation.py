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
        self._recipe, self._pairs = recipe, Pairs(recipe.data, recipe.seed, scans, device)
        self._counts = [recipe.teacher_steps >> halvings for halvings in range(recipe.rounds + 1)]
        self._models = [teacher.to(device), *(copy.deepcopy(teacher) for _ in range(recipe.rounds))]
        for student in self._models[1:]:
            student.predicts_noise = False
        self.network = nn.ModuleList(self._models[1:])

    def loss(self, step: int) -> Tensor:
        stage = step * self._recipe.rounds // self._recipe.steps
        teacher, student, steps = self._models[stage], self._models[stage + 1], self._counts[stage + 1]
        if step == 0 or stage != (step - 1) * self._recipe.rounds // self._recipe.steps:
            student.load_state_dict(teacher.state_dict())
        scan, _ = self._pairs.at(step)
        states = torch.stack(list(teacher.path(scan, 2 * steps))[::2])
        places = np.random.default_rng([self._recipe.seed, 3, step]).integers(steps, size=len(scan)).tolist()
        times, crops = [step_times(steps)[place] for place in places], range(len(scan))
        start, end = states[places, crops], states[[place + 1 for place in places], crops]
        weights = torch.tensor([stride_weights(time, max(time - 1 / steps, 0)) for time in times], device=scan.device)
        keep, take = weights.T[..., None, None, None]
        wanted = (end - keep * start) / take  # the correction that would make one step land there
        size = wanted.abs().mean((1, 2, 3), keepdim=True) + 0.01
        return smooth_l1((student.estimate(scan, start, times) - scan - wanted) / size)

    def export(self, path: Path) -> list[Path]:
        return [
            export_onnx(
                SamplerStep(student, steps),
                dict(zip(SAMPLER_INPUTS, (IMAGE, IMAGE, (steps,)), strict=True)),
                "estimate",
                STRIDE,
                student_path(path, steps),
            )
            for student, steps in zip(self._models, self._counts, strict=True)
            if steps in ENGINE_STEPS
        ]
