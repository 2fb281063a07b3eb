"""Any network, run on OpenVINO just as its file has it, in FP32."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...errors import UnspeckleError
from ...pixels.arrays import Floats
from ..contract import Estimator, Geometry
from ..diffusion import SAMPLER_INPUTS, one_hot, step_weights
from ..memory.contract import GATE_PX, MEMORY_INPUTS, MEMORY_OUTPUTS, memory_shapes
from ..temporal import SteadiedEstimator
from .core import compile_options, ov
from .graph import Graph, Output, Runner, Size
from .model import input_names

ops = ov.opset13


class WholeNetwork:
    uses_bfloat16 = False

    def __init__(self, network: Any, threads: int | None, misfit: Callable[[Size], UnspeckleError]) -> None:
        self._has_memory = input_names(network) == MEMORY_INPUTS
        outputs = [Output(), Output(2, GATE_PX)] if self._has_memory else [Output()]
        build = _model_with_memory if self._has_memory else _model
        self.graphs = [Graph(partial(build, network), outputs, compile_options(threads), misfit)]

    def open(self, geometry: Geometry, *, wait: bool) -> Estimator:
        run = Runner(self.graphs[0], geometry.padded_size, wait=wait, is_cine=not wait)
        if not self._has_memory:
            return SteadiedEstimator(lambda scan: run(scan.image()[None])[0][0], geometry)
        from ..memory.estimator import InOneGo, MemoryEstimator  # which numba compiles on import

        def infer(image: Floats, past: Floats) -> tuple[Floats, Floats]:
            estimate, gates = run(image[None], past)
            return estimate[0], gates

        return MemoryEstimator(InOneGo(infer), geometry)


def _model(network: Any, size: Size) -> Any:
    image = ops.parameter([1, 1, *size], np.float32)
    estimate = _sampled(network, image) if input_names(network) == SAMPLER_INPUTS else _applied(network, image)
    return ov.Model([estimate], [image])


def _model_with_memory(network: Any, size: Size) -> Any:
    shapes = memory_shapes(*size)
    inputs = [ops.parameter(shapes[name], np.float32) for name in MEMORY_INPUTS]
    return ov.Model(_outputs(network, inputs, {name: shapes[name] for name in MEMORY_OUTPUTS}), inputs)


def _sampled(network: Any, image: Any) -> Any:
    """All the steps, one after the other in one graph."""
    steps = network.input("step").get_shape()[0]
    state = ops.broadcast(np.float32(0), ops.shape_of(image))
    for step, (keep, take) in enumerate(step_weights(steps)):
        correction = ops.subtract(_applied(network, image, state, ops.constant(one_hot(step, steps))), image)
        state = ops.add(ops.multiply(state, np.float32(keep)), ops.multiply(correction, np.float32(take)))
    return _applied(network, image, state, ops.constant(one_hot(steps - 1, steps)))


def _applied(network: Any, *inputs: Any) -> Any:
    """The one output of a network without memory."""
    return _outputs(network, inputs, {0: inputs[0].get_output_partial_shape(0)})[0]


def _outputs(network: Any, inputs: Sequence[Any], shapes: Mapping[Any, Any]) -> list[Any]:
    """Of a copy of the network that takes these `inputs`. `shapes` is keyed by the outputs' names or numbers."""
    network = network.clone()
    if len(network.inputs) != len(inputs):
        raise RuntimeError("the network has other inputs")
    given_shapes = (each.get_output_partial_shape(0) for each in inputs)
    network.reshape(dict(zip(network.inputs, given_shapes, strict=True)))
    outputs = [network.output(key) for key in shapes]
    for output, shape in zip(outputs, shapes.values(), strict=True):
        if not output.get_partial_shape().compatible(ov.PartialShape(shape)):
            raise RuntimeError("an output has the wrong shape")
    for parameter, given in zip(network.get_parameters(), inputs, strict=True):
        parameter.output(0).replace(ops.convert(given, parameter.get_element_type()).output(0))
    return [ops.convert(output.get_node().input_value(0), np.float32) for output in outputs]
