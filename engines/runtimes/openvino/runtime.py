"""The CPU runtime for networks."""

from functools import partial
from pathlib import Path
from typing import Any

from ...errors import DamagedNetworkError, UnspeckleError
from ..contract import Estimator, Geometry
from ..memory.contract import GATE_PX, MEMORY_INPUTS
from .core import has_bfloat16, ov
from .graph import Size
from .unet import UNetInParts, is_our_unet
from .whole import WholeNetwork


class OpenVinoRuntime:
    name = "openvino"

    def __init__(self, network: Path, threads: int | None, *, insists_on_fp32: bool = False) -> None:
        try:
            # Not Core.read_model, which lets every other format's reader try the file, and print.
            reader = ov.frontend.FrontEndManager().load_by_framework("onnx")
            model = reader.convert(reader.load(str(network)))
        except Exception as error:  # OpenVINO's failures share no narrower base
            raise DamagedNetworkError(f"{network} is not a readable ONNX network; export it again") from error
        misfit = partial(_misfit, network, model)
        self._network: UNetInParts | WholeNetwork
        if is_our_unet(model):
            allows_bfloat16 = has_bfloat16() and not insists_on_fp32
            self._network = UNetInParts(model, threads, misfit, allows_bfloat16=allows_bfloat16)
        else:
            self._network = WholeNetwork(model, threads, misfit)
        self.uses_bfloat16 = self._network.uses_bfloat16

    def open(self, geometry: Geometry, *, wait: bool = True) -> Estimator:
        return self._network.open(geometry, wait=wait)

    def prepare_for_any_shape(self) -> None:
        for graph in self._network.graphs:
            _ = graph.for_any_size


def _misfit(network: Path, model: Any, size: Size) -> UnspeckleError:
    height, width = size
    if len(model.inputs) == len(MEMORY_INPUTS):
        form = (
            "a network with memory must take image (1, 1, H, W) and past (1, 2, H, W), by those names and in that "
            f"order, and give despeckled (1, 1, H, W) and gates (1, 2, H/{GATE_PX}, W/{GATE_PX})"
        )
    else:
        form = "it must map one (1, 1, H, W) float image to another, or have the form with memory of docs/python.md"
    return UnspeckleError(
        f"{network} cannot run on {width}×{height} frames. It takes {_described(model.inputs)}, and gives "
        f"{_described(model.outputs)}; {form}. H and W must be dynamic"
    )


def _described(tensors: Any) -> str:
    """Such as "image [1,1,?,?] and past [1,2,?,?]"."""
    return " and ".join(f"{tensor.any_name} {tensor.partial_shape.to_string()}" for tensor in tensors)
