"""One of our own U-Nets on OpenVINO, taken apart so that the graphs hold little but convolutions.

    past ─► gates ─► (a loop: running mean and news) ─► U-Net ─► cells ─► (a loop: pixel shuffle and residual)

A still needs neither gates nor news, and the loops are several times as fast as OpenVINO's layers for the same work.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...errors import UnspeckleError
from ...pixels.arrays import Floats
from ..contract import UNET_CELL_PX, UNET_CELLS, UNET_STEM, Estimator, Geometry
from ..memory.contract import GATE_PX, MEMORY_INPUTS, MEMORY_OUTPUTS, NEWS, RUNNING_MEAN, Judgement
from ..temporal import SteadiedEstimator
from .core import compile_options, ov
from .graph import Graph, Output, Runner, Size
from .model import input_names, last_layer, layers, readers_of, tensor_named

ops = ov.opset13


def is_our_unet(network: Any) -> bool:
    """It has the names that our export gives, and nothing has been put around it since."""
    names = (UNET_STEM, UNET_CELLS, RUNNING_MEAN, NEWS) if _has_memory(network) else (UNET_STEM, UNET_CELLS)
    if any(tensor_named(network, name) is None for name in names) or (scan := _scan(network)) is None:
        return False
    last = last_layer(network)
    if last.get_type_name() == "Add" and last.input_value(0) == scan:
        last = last.input_value(1).get_node()
    return bool(last.get_type_name() == "DepthToSpace" and last.input_value(0) == tensor_named(network, UNET_CELLS))


class UNetInParts:
    def __init__(
        self, network: Any, threads: int | None, misfit: Callable[[Size], UnspeckleError], *, allows_bfloat16: bool
    ) -> None:
        self._has_memory = _has_memory(network)
        self._is_residual = last_layer(network).get_type_name() == "Add"
        self.uses_bfloat16 = allows_bfloat16 and not layers(network, "FakeQuantize")
        for_unet, for_gates = compile_options(threads), compile_options(threads)
        if self.uses_bfloat16:
            for_unet["INFERENCE_PRECISION_HINT"] = ov.Type.dynamic  # each layer as the graph has it
            for_gates["INFERENCE_PRECISION_HINT"] = ov.Type.bf16  # they see only differences
        unet = partial(_unet_model, network, in_bfloat16=self.uses_bfloat16)
        cells = [Output(UNET_CELL_PX**2, UNET_CELL_PX)]
        self._still = Graph(partial(unet, with_news=False), cells, for_unet, misfit)
        self._with_news = Graph(partial(unet, with_news=True), cells, for_unet, misfit)
        self._gates = Graph(partial(_gates_model, network), [Output(2, GATE_PX)], for_gates, misfit)
        self.graphs = [self._still, self._with_news, self._gates] if self._has_memory else [self._still]

    def open(self, geometry: Geometry, *, wait: bool) -> Estimator:
        size = geometry.padded_size
        estimate = np.empty(size, np.float32)
        runs_every_frame = not (wait or self._has_memory)  # of a live cine
        still = partial(self._despeckle, Runner(self._still, size, wait=wait, is_cine=runs_every_frame), estimate)
        if not self._has_memory:
            return SteadiedEstimator(lambda scan: still(scan.image()), geometry)
        from ..memory.estimator import MemoryEstimator  # which numba compiles on import

        gates = Runner(self._gates, size, wait=wait, is_cine=True)
        with_news = partial(self._despeckle, Runner(self._with_news, size, wait=wait, is_cine=True), estimate)
        return MemoryEstimator(_GatesThenUNet(still, gates, with_news), geometry)

    def _despeckle(self, unet: Runner, estimate: Floats, image: Floats, *news: Floats) -> Floats:
        from ..loops import shuffle_cells

        shuffle_cells(unet(*(plane[None] for plane in (image, *news)))[0], image, self._is_residual, estimate)
        return estimate


class _GatesThenUNet:
    def __init__(self, still: Callable[[Floats], Floats], gates: Runner, with_news: Callable[..., Floats]) -> None:
        self._still = still
        self._gates = gates
        self._with_news = with_news

    def still(self, image: Floats) -> Floats:
        return self._still(image)

    def judge(self, image: Floats, past: Floats) -> Judgement:
        return Judgement(self._gates(past[:1], past[1:])[0], lambda mean, news: self._with_news(mean, *news))


def _unet_model(network: Any, size: Size, *, with_news: bool, in_bfloat16: bool) -> Any:
    network, inputs = network.clone(), [ops.parameter([1, 1, *size], np.float32)]
    cells, stem = tensor_named(network, UNET_CELLS), tensor_named(network, UNET_STEM)
    _scan(network).replace(inputs[0].output(0))
    if with_news:
        inputs += _plane_by_plane(tensor_named(network, NEWS), size)
    elif _has_memory(network):
        (with_hints,) = readers_of(stem)
        with_hints.output(0).replace(stem)
    model = ov.Model([ops.result(cells)], inputs)
    if in_bfloat16:
        _lower_to_bfloat16(model, stem)
    model.validate_nodes_and_infer_types()
    return model


def _gates_model(network: Any, size: Size) -> Any:
    network = network.clone()
    gates = network.output(MEMORY_OUTPUTS[1]).get_node().input_value(0)
    planes = _plane_by_plane(tensor_named(network, MEMORY_INPUTS[1]), size)
    model = ov.Model([ops.result(gates)], planes)
    model.validate_nodes_and_infer_types()
    return model


def _plane_by_plane(pair: Any, size: Size) -> list[Any]:
    """Puts an input for each plane in the place of a `pair` of planes, which convolutions read cell by cell.

    OpenVINO would first interleave the planes, and that takes longer than the convolution. But a plane is already
    interleaved as it wants, if the pixels in a row of a cell are taken for channels.
    """
    planes = [ops.parameter([1, 1, *size], np.float32) for _ in range(2)]
    for reader in readers_of(pair):
        if reader.get_type_name() == "Convolution":
            filters = ops.split(reader.input_value(1), 1, 2).outputs()
            reader.output(0).replace(ops.add(*map(_convolution_of_cells, planes, filters)).output(0))
    return planes


def _convolution_of_cells(plane: Any, filters: Any) -> Any:
    rows = ops.reshape(ops.squeeze(plane, 1), [0, 0, -1, UNET_CELL_PX], special_zero=True)
    channels, kernel = ops.transpose(rows, [0, 3, 1, 2]), ops.transpose(filters, [0, 3, 2, 1])
    return ops.convolution(channels, kernel, [UNET_CELL_PX, 1], [0, 0], [0, 0], [1, 1])


def _lower_to_bfloat16(model: Any, stem: Any) -> None:
    """All but the stem. bfloat16 is too coarse for a grey level, and every other layer sees only differences."""
    convolutions = layers(model, "Convolution")
    for tensor in [stem, *(news.output(0) for news in model.get_parameters()[1:])]:
        _convert(tensor, ov.Type.bf16)
    for layer in convolutions:
        if layer.output(0) != stem:
            layer.input(1).replace_source_output(ops.convert(layer.input_value(1), ov.Type.bf16).output(0))
    _convert(convolutions[-1].output(0), ov.Type.f32)


def _convert(tensor: Any, precision: Any) -> None:
    readers = tensor.get_target_inputs()
    converted = ops.convert(tensor, precision).output(0)
    for reader in readers:
        reader.replace_source_output(converted)


def _has_memory(network: Any) -> bool:
    return input_names(network) == MEMORY_INPUTS


def _scan(network: Any) -> Any:
    """The tensor that the U-Net despeckles."""
    return tensor_named(network, RUNNING_MEAN if _has_memory(network) else MEMORY_INPUTS[0])
