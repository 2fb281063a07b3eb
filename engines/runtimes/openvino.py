"""The CPU runtime for networks: OpenVINO, compiled for each size."""

from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..compute.background import in_background
from ..compute.tiles import Place, in_tiles, tile_size
from ..errors import DamagedNetworkError, UnspeckleError
from ..pixels.arrays import Floats
from .contract import STRIDE, Estimator, Geometry, Scan
from .diffusion import SAMPLER_INPUTS, one_hot, step_weights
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
        return SteadiedEstimator(partial(self._infer, request, geometry.padded_size), geometry)

    def prepare_for_any_shape(self) -> None:
        _ = self._for_any_size

    @cached_property
    def _for_any_size(self) -> Any:
        """It takes a third longer than one compiled for the size, so it only stands in."""
        try:
            return self._compile(ANY_SIZE)
        except UnspeckleError:
            return None

    def _infer(self, request: Future[Any], size: Size, scan: Scan) -> Floats:
        height, width = scan.pixels.shape
        padded = cv2.copyMakeBorder(scan.pixels, 0, size[0] - height, 0, size[1] - width, cv2.BORDER_REFLECT_101)
        ready = request.result() if request.done() else self._for_any_size
        np.minimum(padded, scan.white, out=padded)

        def infer(place: Place) -> Floats:
            image = ready.get_input_tensor()
            image.shape = [1, 1, *padded[place].shape]
            np.multiply(padded[place], np.float32(1 / scan.white), out=image.data[0, 0])
            return np.asarray(ready.infer(share_outputs=True)[0][0, 0])

        return in_tiles(infer, size)

    def _compile(self, size: Size) -> Any:
        try:
            image = ops.parameter([1, 1, *size], np.float32)
            is_sampler = tuple(each.any_name for each in self._network.inputs) == SAMPLER_INPUTS
            graph = ov.Model([self._sampled(image) if is_sampler else self._applied(image)], [image])
            request = core().compile_model(graph, "CPU", self._options).create_infer_request()
            # The first run allocates, which a frame should not wait for.
            request.infer(np.zeros([1, 1, *(2 * STRIDE if side < 0 else side for side in size)], np.float32))
        except RuntimeError as error:
            raise UnspeckleError(
                f"{self._path} cannot run on {size[1]}×{size[0]} frames; "
                "it must map one (1, 1, H, W) float image to another, with H and W dynamic"
            ) from error
        return request

    def _sampled(self, image: Any) -> Any:
        """All the steps, one after the other in one graph."""
        steps = self._network.input("step").get_shape()[0]
        state = ops.broadcast(np.float32(0), ops.shape_of(image))
        for step, (keep, take) in enumerate(step_weights(steps)):
            correction = ops.subtract(self._applied(image, state, ops.constant(one_hot(step, steps))), image)
            state = ops.add(ops.multiply(state, np.float32(keep)), ops.multiply(correction, np.float32(take)))
        return self._applied(image, state, ops.constant(one_hot(steps - 1, steps)))

    def _applied(self, *inputs: Any) -> Any:
        network, shape = self._network.clone(), inputs[0].get_output_partial_shape(0)
        if len(network.inputs) != len(inputs):
            raise RuntimeError("the network has other inputs")
        network.reshape(dict.fromkeys(network.inputs[:2], shape))
        if not network.output().get_partial_shape().compatible(shape):
            raise RuntimeError("the output's shape differs from the input's")
        for parameter, given in zip(network.get_parameters(), inputs, strict=True):
            parameter.output(0).replace(ops.convert(given, parameter.get_element_type()).output(0))
        return ops.convert(network.get_results()[0].input_value(0), np.float32)
