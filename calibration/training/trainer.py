"""The one training loop, for every network."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ..recipe import Recipe
from .checkpoint import Run, restore_checkpoint, save_checkpoint
from .devices import Devices
from .optimizer import Optimizer
from .tasks import TASKS
from .tasks.contract import Task

CHECKPOINT_EVERY_S = 30.0
WARM_UP_STEPS = 50
COOLING_SHARE = 0.7  # of all steps, over which the learning rate falls to zero
SEEDS_PER_RANK = 1_000_003
FIRST_FP16_SCALE = 2.0**12  # of the loss, so that small gradients do not round to zero


def learning_rate(recipe: Recipe, step: int, done_share: float) -> float:
    warm_up = (step % -(-recipe.steps // recipe.rounds) + 1) / WARM_UP_STEPS
    return recipe.learning_rate * min(warm_up, 1, (1 - done_share * recipe.rounds % 1) / COOLING_SHARE)


class Trainer:
    """Resumes from `checkpoint` if that exists. `origin` names what `make_task` adds, such as a teacher."""

    def __init__(
        self,
        recipe: Recipe,
        scans: Sequence[Pixels],
        checkpoint: Path | None,
        devices: Devices,
        make_task: Callable[[Any, Sequence[Pixels], torch.device], Task] | None = None,
        origin: str = "",
    ) -> None:
        torch.manual_seed(recipe.seed)  # all ranks start from the same weights, and draw different data
        own = replace(recipe, seed=recipe.seed + SEEDS_PER_RANK * devices.rank)
        self.task = (make_task or TASKS[type(recipe)])(own, scans, devices.device)
        self.network = self.task.network
        self.network.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizer = Optimizer(self.network, recipe.optimizer == "muon")
        self._scaler = torch.amp.GradScaler(
            devices.device.type, FIRST_FP16_SCALE, enabled=devices.precision == torch.float16
        )
        digest = hashlib.sha256(origin.encode())
        for scan in scans:
            digest.update(scan.data)
        self._run, self._checkpoint, self._devices = Run(recipe, digest.hexdigest()), checkpoint, devices
        resumed = checkpoint is not None and checkpoint.exists()
        self.steps_done = restore_checkpoint(checkpoint, self._run, self._state()) if checkpoint and resumed else 0
        if devices.any(resumed) and devices.any(not resumed):
            raise UnspeckleError(f"only some ranks see {checkpoint}; put the output on storage that all share")

    def _state(self) -> dict[str, Tensor]:
        weights = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        return weights | self._optimizer.state

    def start_from(self, fill: Callable[[nn.Module], None]) -> None:
        """Takes other weights, unless this run is under way."""
        if not self.steps_done:
            fill(self.network)

    def save(self) -> None:
        if not all(tensor.isfinite().all() for tensor in self._state().values()):
            raise self._diverged()
        if self._checkpoint and self._devices.rank == 0:
            save_checkpoint(self._checkpoint, self._run, self.steps_done, self._state())

    def steps(self, seconds: float | None = None) -> Iterator[float]:
        """Trains to the end of the recipe, or fits its schedule into `seconds`. Yields each step's loss."""
        recipe = self._run.recipe
        started = saved_at = time.monotonic()
        while (
            done := max(self.steps_done / recipe.steps, (time.monotonic() - started) / seconds if seconds else 0)
        ) < 1:
            loss = self._gradients()
            with self._devices.autocast():  # Muon's matrix products need no more precision than the network's
                self._scaler.step(self._optimizer, learning_rate(recipe, self.steps_done, done))  # type: ignore[arg-type]
            self._scaler.update()
            self.steps_done += 1
            if self.steps_done == recipe.steps or time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                self.save()
                saved_at = time.monotonic()
            yield loss

    def _gradients(self) -> float:
        """Fills in the gradients, averaged over the ranks, and returns the loss."""
        self.network.zero_grad()
        with self._devices.autocast():
            loss = self.task.loss(self.steps_done).float()
        self._scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        loss = loss.detach()
        # While still scaled, so that every rank sees an overflow and skips the same step.
        self._devices.average([loss, *(weight.grad for weight in self.network.parameters() if weight.grad is not None)])
        if not loss.isfinite():
            raise self._diverged()
        return loss.item()

    def _diverged(self) -> UnspeckleError:
        kept = f" ({self._checkpoint} is the last good state)" if self._checkpoint and self._checkpoint.exists() else ""
        return UnspeckleError(f"training diverged at step {self.steps_done}{kept}; lower the recipe's learning_rate")
