"""The weights that `train --start-from` begins with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch import Tensor, nn

from ...engines.errors import UnspeckleError
from ...engines.runtimes.gpu.tensorrt.precision import has_memory, read_network
from ..export.onnx_file import exported_weights
from ..networks.memory import MemoryUNet
from .checkpoint import read_checkpoint

REMEDY = "give one whose network is the recipe's"


def earlier_weights(path: Path) -> Callable[[nn.Module], None]:
    """Reads a checkpoint or an exported `prssd` now, and gives what fills a network with it."""
    if path.suffix.lower() == ".onnx":
        return partial(_fill_from_exported, path, has_memory(read_network(path)))
    stored = read_checkpoint(path, REMEDY)
    return lambda network: stored.fill({f"network.{name}": each for name, each in network.state_dict().items()})


def _fill_from_exported(path: Path, remembers: bool, network: nn.Module) -> None:
    if isinstance(network, MemoryUNet) and not remembers:
        network = network.unet  # the gates begin afresh
    try:
        stored = exported_weights(network, path)
        for name, weight in network.state_dict().items():
            _fill_first_channels(weight, stored[name])
    except (KeyError, ValueError, RuntimeError) as error:  # other layers, or larger ones
        raise UnspeckleError(f"{path} holds another network; {REMEDY}") from error


def _fill_first_channels(weight: Tensor, stored: Tensor) -> None:
    """A wider layer gives what the stored one did. Its further outputs stay random, and nothing reads them yet."""
    if weight.shape[2:] != stored.shape[2:]:
        raise ValueError("the kernels differ in size")
    weight[: len(stored)] = 0
    weight[tuple(map(slice, stored.shape))] = stored
