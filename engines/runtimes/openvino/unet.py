"""One of our own U-Nets on OpenVINO, taken apart so that the graphs hold little but convolutions.

    past ─► gates ─► (a loop: the running mean) ─► U-Net ─► cells ─► (a loop: pixel shuffle and residual)

A still needs no gates, and the loops are several times as fast as OpenVINO's layers for the same work.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...errors import UnspeckleError
from ...pixels.arrays import Floats
from ..contract import UNET_CELL_PX, UNET_CELLS, Estimator, Geometry
from ..memory.contract import GATE_PX, MEMORY_INPUTS, MEMORY_OUTPUTS, RUNNING_MEAN, Judgement
from ..openvino_core import compile_options, ov
from ..temporal import SteadiedEstimator
from .graph import Graph, Output, Runner, Size

ops = ov.opset13


def is_our_unet(network: Any) -> bool:
    """It has the names that our export gives, and nothing has been put around it since."""
    cells = _tensor(network, UNET_CELLS)
    scan = _tensor(network, RUNNING_MEAN if _has_memory(network) else MEMORY_INPUTS[0])
    if cells is None or scan is None:
        return False
    last = _last_layer(network)
    if last.get_type_name() == "Add" and last.input_value(0) == scan:
        last = last.input_value(1).get_node()
    return bool(last.get_type_name() == "DepthToSpace" and last.input_value(0) == cells)


class UNetInParts:
    def __init__(
        self, network: Any, threads: int | None, misfit: Callable[[Size], UnspeckleError], *, allows_bfloat16: bool
    ) -> None:
        self._network = network
        self._has_memory = _has_memory(network)
        self._is_residual = _last_layer(network).get_type_name() == "Add"
        self.uses_bfloat16 = allows_bfloat16 and not _layers(network, "FakeQuantize")
        for_unet, for_gates = compile_options(threads), compile_options(threads)
        if self.uses_bfloat16:
            for_unet["INFERENCE_PRECISION_HINT"] = ov.Type.dynamic  # each layer as the graph has it
            for_gates["INFERENCE_PRECISION_HINT"] = ov.Type.bf16  # they see only differences
        self._unet = Graph(self._unet_model, [Output(UNET_CELL_PX**2, UNET_CELL_PX)], for_unet, misfit)
        self._gates = Graph(self._gates_model, [Output(2, GATE_PX)], for_gates, misfit)
        self.graphs = [self._unet, self._gates] if self._has_memory else [self._unet]

    def open(self, geometry: Geometry, *, wait: bool) -> Estimator:
        size = geometry.padded_size
        unet = Runner(self._unet, size, wait=wait)
        despeckle = partial(self._despeckle, unet, np.empty(size, np.float32))
        if not self._has_memory:
            return SteadiedEstimator(lambda scan: despeckle(scan.image()), geometry)
        from ..memory.estimator import MemoryEstimator  # which numba compiles on import

        return MemoryEstimator(_GatesThenUNet(Runner(self._gates, size, wait=wait, is_cine=True), despeckle), geometry)

    def _despeckle(self, unet: Runner, estimate: Floats, image: Floats) -> Floats:
        from ..loops import shuffle_cells

        shuffle_cells(unet(image[None])[0], image, self._is_residual, estimate)
        return estimate

    def _unet_model(self, size: Size) -> Any:
        network, image = self._network.clone(), ops.parameter([1, 1, *size], np.float32)
        cells = _tensor(network, UNET_CELLS)
        _tensor(network, RUNNING_MEAN if self._has_memory else MEMORY_INPUTS[0]).replace(image.output(0))
        model = ov.Model([ops.result(cells)], [image])
        if self.uses_bfloat16:
            _lower_to_bfloat16(model)
        model.validate_nodes_and_infer_types()
        return model

    def _gates_model(self, size: Size) -> Any:
        network, past = self._network.clone(), ops.parameter([1, 2, *size], np.float32)
        gates = network.output(MEMORY_OUTPUTS[1]).get_node().input_value(0)
        _tensor(network, MEMORY_INPUTS[1]).replace(past.output(0))
        model = ov.Model([ops.result(gates)], [past])
        model.validate_nodes_and_infer_types()
        return model


class _GatesThenUNet:
    def __init__(self, gates: Runner, despeckle: Callable[[Floats], Floats]) -> None:
        self._gates = gates
        self._despeckle = despeckle

    def still(self, image: Floats) -> Floats:
        return self._despeckle(image)

    def judge(self, image: Floats, past: Floats) -> Judgement:
        return Judgement(self._gates(past)[0], self._despeckle)


def _lower_to_bfloat16(model: Any) -> None:
    """All after the first convolution. bfloat16 is too coarse for a grey level, and only that layer sees one."""
    first, *others = _layers(model, "Convolution")
    _convert(first, ov.Type.bf16)
    for layer in others:
        layer.input(1).replace_source_output(ops.convert(layer.input_value(1), ov.Type.bf16).output(0))
    _convert(others[-1], ov.Type.f32)


def _convert(layer: Any, precision: Any) -> None:
    readers = layer.output(0).get_target_inputs()
    converted = ops.convert(layer, precision).output(0)
    for reader in readers:
        reader.replace_source_output(converted)


def _has_memory(network: Any) -> bool:
    return tuple(each.any_name for each in network.inputs) == MEMORY_INPUTS


def _last_layer(network: Any) -> Any:
    return network.get_results()[0].input_value(0).get_node()


def _layers(model: Any, kind: str) -> list[Any]:
    return [layer for layer in model.get_ordered_ops() if layer.get_type_name() == kind]


def _tensor(network: Any, name: str) -> Any:
    tensors = (tensor for layer in network.get_ordered_ops() for tensor in layer.outputs())
    return next((tensor for tensor in tensors if name in tensor.get_names()), None)
