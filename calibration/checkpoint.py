"""A training run's state on disk, as safetensors: data only, never code."""

from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor

from ..engines.atomic import write_atomically
from ..engines.errors import UnspeckleError
from .recipe import Recipe

FORMAT_VERSION = 1


class Run(msgspec.Struct, frozen=True):
    """What a checkpoint must match to be resumed."""

    recipe: Recipe
    scans_sha256: str


def save_checkpoint(path: Path, run: Run, step: int, tensors: dict[str, Tensor]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "run": msgspec.json.encode(run).decode(), "step": str(step)}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, metadata))


def restore_checkpoint(path: Path, run: Run, tensors: dict[str, Tensor]) -> int:
    """Fills `tensors` in place, and returns how many steps are done."""
    remedy = "delete it to start afresh, or choose another output"
    try:
        with safetensors.safe_open(path, "pt") as stored:
            metadata = stored.metadata() or {}
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise UnspeckleError(f"{path} comes from a newer unspeckle; upgrade to resume it")
            if msgspec.json.decode(metadata["run"], type=Run) != run:
                raise UnspeckleError(f"{path} comes from another recipe or other scans; {remedy}")
            for name, tensor in tensors.items():
                tensor.detach().copy_(stored.get_tensor(name))
            return int(metadata["step"])
    except (safetensors.SafetensorError, KeyError, ValueError, msgspec.DecodeError) as error:
        raise UnspeckleError(f"{path} is not a sound checkpoint; {remedy}") from error
