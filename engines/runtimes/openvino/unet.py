"""One of our own U-Nets on OpenVINO, taken apart so that the graphs hold little but convolutions.

    past ─► gates ─► (loops: running mean and news) ─► U-Net ─► cells ─► (a loop: pixel shuffle and residual)

A still needs neither gates nor news, and the loops are several times as fast as OpenVINO's layers for the same work.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...errors import UnspeckleError
from ...pixels.arrays import Floats
from ..contract import UNET_CELL_PX, UNET_CELLS, Estimator, Geometry
from ..memory.contract import GATE_PX, MEMORY_INPUTS, MEMORY_OUTPUTS, NEWS, RUNNING_MEAN, Judgement
from ..temporal import SteadiedEstimator
from .core import compile_options, ov
from .graph import Graph, Output, Runner, Size

ops = ov.opset13


def is_our_unet(network: Any) -> bool:
    """It has the names that our export gives, and nothing has been put around it since."""
    cells = _tensor(network, UNET_CELLS)
    scan = _tensor(network, RUNNING_MEAN if _has_memory(network) else MEMORY_INPUTS[0])
    if cells is None or scan is None or (_has_memory(network) and _tensor(network, NEWS) is None):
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
        cells = [Output(UNET_CELL_PX**2, UNET_CELL_PX)]
        self._still = Graph(partial(self._unet_model, with_news=False), cells, for_unet, misfit)
        self._with_news = Graph(partial(self._unet_model, with_news=True), cells, for_unet, misfit)
        self._gates = Graph(self._gates_model, [Output(2, GATE_PX)], for_gates, misfit)
        self.graphs = [self._still, self._with_news, self._gates] if self._has_memory else [self._still]

    def open(self, geometry: Geometry, *, wait: bool) -> Estimator:
        size = geometry.padded_size
        estimate = np.empty(size, np.float32)
        still = partial(self._despeckle, Runner(self._still, size, wait=wait), estimate)
        if not self._has_memory:
            return SteadiedEstimator(lambda scan: still(scan.image()), geometry)
        from ..memory.estimator import MemoryEstimator  # which numba compiles on import

        gates = Runner(self._gates, size, wait=wait, is_cine=True)
        with_news = partial(self._despeckle, Runner(self._with_news, size, wait=wait, is_cine=True), estimate)
        return MemoryEstimator(_GatesThenUNet(still, gates, with_news, size), geometry)

    def _despeckle(self, unet: Runner, estimate: Floats, image: Floats, *news: Floats) -> Floats:
        from ..loops import shuffle_cells

        shuffle_cells(unet(image[None], *news)[0], image, self._is_residual, estimate)
        return estimate

    def _unet_model(self, size: Size, *, with_news: bool) -> Any:
        network, inputs = self._network.clone(), [ops.parameter([1, 1, *size], np.float32)]
        cells = _tensor(network, UNET_CELLS)
        scan = _tensor(network, RUNNING_MEAN if self._has_memory else MEMORY_INPUTS[0])
        stem = _stem(network)
        scan.replace(inputs[0].output(0))
        if with_news:
            inputs.append(ops.parameter([1, 2, *size], np.float32))
            _tensor(network, NEWS).replace(inputs[1].output(0))
        elif self._has_memory:
            (with_hints,) = (reader.get_node() for reader in stem.output(0).get_target_inputs())
            with_hints.output(0).replace(stem.output(0))
        model = ov.Model([ops.result(cells)], inputs)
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
    def __init__(
        self, still: Callable[[Floats], Floats], gates: Runner, with_news: Callable[..., Floats], size: Size
    ) -> None:
        self._still = still
        self._gates = gates
        self._with_news = with_news
        self._news = np.empty((2, *size), np.float32)  # only a buffer to reuse

    def still(self, image: Floats) -> Floats:
        return self._still(image)

    def judge(self, image: Floats, past: Floats) -> Judgement:
        from ..memory.loops import find_news

        def estimate_from(mean: Floats) -> Floats:
            find_news(image, past[0], mean, self._news)
            return self._with_news(mean, self._news)

        return Judgement(self._gates(past)[0], estimate_from)


def _lower_to_bfloat16(model: Any) -> None:
    """All but the stem. bfloat16 is too coarse for a grey level, and every other layer sees only differences."""
    stem, convolutions = _stem(model), _layers(model, "Convolution")
    for layer in [stem, *model.get_parameters()[1:]]:
        _convert(layer, ov.Type.bf16)
    for layer in convolutions:
        if layer.output(0) != stem.output(0):
            layer.input(1).replace_source_output(ops.convert(layer.input_value(1), ov.Type.bf16).output(0))
    _convert(convolutions[-1], ov.Type.f32)


def _stem(model: Any) -> Any:
    """The layer that reads the grey levels: the last to take a single plane."""
    return [layer for layer in _layers(model, "Convolution") if layer.input(1).get_shape()[1] == 1][-1]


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
