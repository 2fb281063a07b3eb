"""The weights that `train --start-from` begins with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch import nn

from ...engines.errors import UnspeckleError
from ...engines.runtimes.gpu.tensorrt.precision import has_memory, read_network
from ..export.onnx_file import load_exported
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
        load_exported(network, path)
    except (KeyError, ValueError, RuntimeError) as error:  # other layers, or layers of other sizes
        raise UnspeckleError(f"{path} holds another network; {REMEDY}") from error
