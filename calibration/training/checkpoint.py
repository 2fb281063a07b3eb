"""A training run's state on disk, as safetensors: data only, never code."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import write_atomically
from ..recipe import Recipe, kind_of

FORMAT_VERSION = 1


class Run(msgspec.Struct, frozen=True):
    """What a checkpoint must match to be resumed."""

    recipe: Recipe
    scans_sha256: str


def save_checkpoint(path: Path, run: Run, step: int, tensors: dict[str, Tensor]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "run": msgspec.json.encode(run).decode(), "step": str(step)}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, metadata))


@dataclass(frozen=True)
class Stored:
    run: Run
    step: int
    tensors: dict[str, Tensor]
    misfit: UnspeckleError

    def fill(self, tensors: dict[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            if name not in self.tensors or self.tensors[name].shape != tensor.shape:
                raise self.misfit
            tensor.detach().copy_(self.tensors[name])


def read_checkpoint(path: Path, remedy: str) -> Stored:
    if not path.is_file():
        raise UnspeckleError(f"{path} is not a file; {remedy}")
    misfit = UnspeckleError(f"{path} holds a network with other layers; {remedy}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise UnspeckleError(f"{path} comes from a newer unspeckle; upgrade to use it")
            run, step = msgspec.json.decode(metadata["run"], type=Run), int(metadata["step"])
        return Stored(run, step, safetensors.torch.load(path.read_bytes()), misfit)
    except (safetensors.SafetensorError, KeyError, ValueError, msgspec.DecodeError) as error:
        raise UnspeckleError(f"{path} is not a sound checkpoint; {remedy}") from error


def restore_checkpoint(path: Path, run: Run, tensors: dict[str, Tensor]) -> int:
    """Fills `tensors` in place, and returns how many steps are done."""
    remedy = "delete it to start afresh, or choose another output"
    stored = read_checkpoint(path, remedy)
    if (kind := kind_of(stored.run.recipe)) != kind_of(run.recipe):
        raise UnspeckleError(f"{path} holds a {kind} network, not a {kind_of(run.recipe)}; {remedy}")
    if stored.run != run:
        raise UnspeckleError(f"{path} comes from another recipe, teacher or set of scans; {remedy}")
    stored.fill(tensors)
    return stored.step
