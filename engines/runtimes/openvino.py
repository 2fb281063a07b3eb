"""The CPU runtime for networks: OpenVINO, compiled for each size."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..compute.background import in_background
from ..compute.tiles import Place, in_tiles, tile_size, tiles_of
from ..errors import DamagedNetworkError, UnspeckleError
from ..pixels.arrays import Floats
from .contract import STRIDE, Estimator, Geometry, Scan
from .diffusion import SAMPLER_INPUTS, one_hot, step_weights
from .memory.contract import GATE_PX, MEMORY_INPUTS, MEMORY_OUTPUTS, memory_shapes
from .openvino_core import compile_options, core, ov
from .temporal import SteadiedEstimator

ops = ov.opset13

Size = tuple[int, int]
ANY_SIZE = (-1, -1)
SIZES_KEPT = 4


class OpenVinoRuntime:
    name = "openvino"

    def __init__(self, network: Path, threads: int | None) -> None:
        self._path = network
        try:
            # Not Core.read_model, which lets every other format's reader try the file, and print.
            reader = ov.frontend.FrontEndManager().load_by_framework("onnx")
            self._network = reader.convert(reader.load(str(network)))
        except Exception as error:  # OpenVINO's failures share no narrower base
            raise DamagedNetworkError(f"{network} is not a readable ONNX network; export it again") from error
        self._inputs = tuple(each.any_name for each in self._network.inputs)
        self._options = compile_options(threads)
        self._requests: dict[Size, Future[Any]] = {}  # the most recently used comes last

    def open(self, geometry: Geometry, *, wait: bool = True) -> Estimator:
        size = tile_size(*geometry.padded_size)
        if (request := self._requests.pop(size, None)) is None:
            request = in_background(partial(self._compile, size), "compiler")
        self._requests[size] = request
        if len(self._requests) > SIZES_KEPT:
            del self._requests[next(iter(self._requests))]
        if wait or self._for_any_size is None:
            request.result()
        if self._inputs == MEMORY_INPUTS:
            from .memory.estimator import MemoryEstimator  # which numba compiles on import

            return MemoryEstimator(partial(self._infer_with_memory, request), geometry)
        return SteadiedEstimator(partial(self._infer, request), geometry)

    def prepare_for_any_shape(self) -> None:
        _ = self._for_any_size

    @cached_property
    def _for_any_size(self) -> Any:
        """It takes a third longer than one compiled for the size, so it only stands in."""
        try:
            return self._compile(ANY_SIZE)
        except UnspeckleError:
            return None

    def _ready(self, request: Future[Any]) -> Any:
        return request.result() if request.done() else self._for_any_size

    def _infer(self, request: Future[Any], scan: Scan) -> Floats:
        padded, ready = scan.padded(), self._ready(request)

        def infer(place: Place) -> Floats:
            image = ready.get_input_tensor()
            image.shape = [1, 1, *padded[place].shape]
            np.multiply(padded[place], np.float32(1 / scan.white), out=image.data[0, 0])
            return np.asarray(ready.infer(share_outputs=True)[0][0, 0])

        return in_tiles(infer, padded.shape)

    def _infer_with_memory(self, request: Future[Any], image: Floats, past: Floats) -> tuple[Floats, Floats]:
        ready = self._ready(request)

        def infer(place: Place) -> tuple[Floats, Floats]:
            outputs = ready.infer(
                [image[None, None, *place], past[None, :, *place]], share_inputs=True, share_outputs=True
            )
            return outputs[0][0, 0], outputs[1][0]

        height, width = image.shape
        if tile_size(height, width) == image.shape:
            return infer(np.s_[:, :])
        estimate, gates = np.empty_like(image), np.empty((2, height // GATE_PX, width // GATE_PX), np.float32)
        for tile in tiles_of(height, width):
            tiles_estimate, tiles_gates = infer(tile.place)
            tile.paste(tiles_estimate, estimate)
            tile.paste(tiles_gates, gates, GATE_PX)
        return estimate, gates

    def _compile(self, size: Size) -> Any:
        try:
            request = core().compile_model(self._graph(size), "CPU", self._options).create_infer_request()
            # The first run allocates, which a frame should not wait for.
            sides = [2 * STRIDE if side < 0 else side for side in size]
            planes = [each.partial_shape[1].get_length() for each in request.model_inputs]
            request.infer([np.zeros((1, count, *sides), np.float32) for count in planes])
        except RuntimeError as error:
            raise UnspeckleError(
                f"{self._path} cannot run on {size[1]}×{size[0]} frames; "
                "it must map one (1, 1, H, W) float image to another, with H and W dynamic, or have the form "
                "with memory of docs/python.md"
            ) from error
        return request

    def _graph(self, size: Size) -> Any:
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
