"""Any network, run on OpenVINO just as its file has it, in FP32."""

from collections.abc import Callable, Mapping, Sequence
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

ops = ov.opset13


class WholeNetwork:
    uses_bfloat16 = False

    def __init__(self, network: Any, threads: int | None, misfit: Callable[[Size], UnspeckleError]) -> None:
        self._network = network
        self._inputs = tuple(each.any_name for each in network.inputs)
        outputs = [Output(), Output(2, GATE_PX)] if self._inputs == MEMORY_INPUTS else [Output()]
        self.graphs = [Graph(self._model, outputs, compile_options(threads), misfit)]

    def open(self, geometry: Geometry, *, wait: bool) -> Estimator:
        run = Runner(self.graphs[0], geometry.padded_size, wait=wait)
        if self._inputs != MEMORY_INPUTS:
            return SteadiedEstimator(lambda scan: run(scan.image()[None])[0][0], geometry)
        from ..memory.estimator import InOneGo, MemoryEstimator  # which numba compiles on import

        def infer(image: Floats, past: Floats) -> tuple[Floats, Floats]:
            estimate, gates = run(image[None], past)
            return estimate[0], gates

        return MemoryEstimator(InOneGo(infer), geometry)

    def _model(self, size: Size) -> Any:
        if self._inputs == MEMORY_INPUTS:
            shapes = memory_shapes(*size)
            inputs = [ops.parameter(shapes[name], np.float32) for name in MEMORY_INPUTS]
            return ov.Model(self._outputs(inputs, {name: shapes[name] for name in MEMORY_OUTPUTS}), inputs)
        image = ops.parameter([1, 1, *size], np.float32)
        return ov.Model([self._sampled(image) if self._inputs == SAMPLER_INPUTS else self._applied(image)], [image])

    def _sampled(self, image: Any) -> Any:
        """All the steps, one after the other in one graph."""
        steps = self._network.input("step").get_shape()[0]
        state = ops.broadcast(np.float32(0), ops.shape_of(image))
        for step, (keep, take) in enumerate(step_weights(steps)):
            correction = ops.subtract(self._applied(image, state, ops.constant(one_hot(step, steps))), image)
            state = ops.add(ops.multiply(state, np.float32(keep)), ops.multiply(correction, np.float32(take)))
        return self._applied(image, state, ops.constant(one_hot(steps - 1, steps)))

    def _applied(self, *inputs: Any) -> Any:
        """The one output of a network without memory."""
        return self._outputs(inputs, {0: inputs[0].get_output_partial_shape(0)})[0]

    def _outputs(self, inputs: Sequence[Any], shapes: Mapping[Any, Any]) -> list[Any]:
        """Of a copy of the network that takes these `inputs`. `shapes` is keyed by the outputs' names or numbers."""
        network = self._network.clone()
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
