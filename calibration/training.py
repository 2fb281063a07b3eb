"""The training loop."""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import torch
from torch import Tensor

from ..engines.arrays import Pixels
from ..engines.errors import UnspeckleError
from .checkpoint import Run, restore_checkpoint, save_checkpoint
from .optimizer import Muon
from .recipe import Recipe
from .tasks import make_task

CHECKPOINT_EVERY_S = 30.0
WARM_UP_STEPS = 50
COOLING_SHARE = 0.7  # of all steps, over which the learning rate falls to zero


def choose_device(name: str, threads: int | None) -> torch.device:
    cv2.setNumThreads(1)  # its pool would fight torch's over small images
    if threads:
        torch.set_num_threads(threads)
    if name == "cuda" and not torch.cuda.is_available():
        raise UnspeckleError("torch sees no CUDA device; install a CUDA build of torch, or use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def learning_rate(recipe: Recipe, step: int) -> float:
    cooling = (recipe.steps - step) / (COOLING_SHARE * recipe.steps)
    return recipe.learning_rate * min((step + 1) / WARM_UP_STEPS, 1, cooling)


class Trainer:
    """Resumes from `checkpoint` if that exists."""

    def __init__(self, recipe: Recipe, scans: Sequence[Pixels], checkpoint: Path, device: torch.device) -> None:
        torch.manual_seed(recipe.seed)
        self.task = make_task(recipe, scans, device)
        self.network = self.task.network
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizer = Muon(self.network)
        digest = hashlib.sha256()
        for scan in scans:
            digest.update(scan.data)
        self._run, self._checkpoint = Run(recipe, digest.hexdigest()), checkpoint
        self.steps_done = restore_checkpoint(checkpoint, self._run, self._state()) if checkpoint.exists() else 0

    def _state(self) -> dict[str, Tensor]:
        weights = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        return weights | {f"momentum.{name}": tensor for name, tensor in self._optimizer.momenta.items()}

    def save(self) -> None:
        if not all(tensor.isfinite().all() for tensor in self._state().values()):
            raise self._diverged()
        save_checkpoint(self._checkpoint, self._run, self.steps_done, self._state())

    def steps(self) -> Iterator[float]:
        """Trains to the end of the recipe, and yields each step's loss."""
        recipe, saved_at = self._run.recipe, time.monotonic()
        while self.steps_done < recipe.steps:
            loss = self.task.loss(self.steps_done)
            if not math.isfinite(loss.item()):
                raise self._diverged()
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimizer.step(learning_rate(recipe, self.steps_done))
            self.steps_done += 1
            if self.steps_done == recipe.steps or time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                self.save()
                saved_at = time.monotonic()
            yield loss.item()

    def _diverged(self) -> UnspeckleError:
        return UnspeckleError(f"training diverged at step {self.steps_done}; lower the recipe's learning_rate")
