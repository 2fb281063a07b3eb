"""One OpenVINO graph, compiled once for any size and again for each size that recurs.

Compiling takes as long as ten frames or more, and saves a fifth of each. Both forms give the same numbers.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...compute.background import in_background
from ...compute.tiles import tile_size, tiles_of
from ...errors import UnspeckleError
from ...pixels.arrays import Floats
from ..contract import STRIDE
from .core import core, ov

Size = tuple[int, int]
ANY_SIZE = (-1, -1)
SIZES_KEPT = 4
RECENT_STILLS, STILLS_TO_RECUR = 24, 8
KERNELS_KEPT = 2500  # by the form for any size. One size takes about 35 of them, and 1 MB.


class Output(NamedTuple):
    planes: int = 1
    cell_px: int = 1  # one value stands for so many pixels each way


class Graph:
    """`build` gives the model for a size, and `misfit` the error for a size at which it does not run."""

    def __init__(
        self,
        build: Callable[[Size], Any],
        outputs: Sequence[Output],
        options: Mapping[str, object],
        misfit: Callable[[Size], UnspeckleError],
    ) -> None:
        self.outputs = outputs
        self.misfit = misfit
        self._build = build
        # OpenVINO's fused snippets gain nothing here, and would round differently in the two forms.
        self._options = {**options, "SNIPPETS_MODE": "DISABLE", "CPU_RUNTIME_CACHE_CAPACITY": KERNELS_KEPT}
        self._requests: dict[Size, Future[Any]] = {}  # the most recently used comes last
        self._recent_sizes: deque[Size] = deque(maxlen=RECENT_STILLS)

    @cached_property
    def for_any_size(self) -> Any:
        """None if the network allows only some."""
        try:
            return self._compile(ANY_SIZE)
        except UnspeckleError:
            return None

    def for_size(self, size: Size) -> Future[Any]:
        if (request := self._requests.pop(size, None)) is None:
            request = in_background(partial(self._compile, size), "compiler")
        self._requests[size] = request
        if len(self._requests) > SIZES_KEPT:
            del self._requests[next(iter(self._requests))]
        return request

    def note_still(self, size: Size) -> None:
        self._recent_sizes.append(size)

    def recurs(self, size: Size) -> bool:
        return size in self._requests or self._recent_sizes.count(size) >= STILLS_TO_RECUR

    def _compile(self, size: Size) -> Any:
        try:
            request = core().compile_model(self._build(size), "CPU", self._options).create_infer_request()
            # The first run allocates, which a frame should not wait for.
            sides = [2 * STRIDE if side < 0 else side for side in size]
            planes = [each.partial_shape[1].get_length() for each in request.model_inputs]
            request.infer([np.zeros((1, count, *sides), np.float32) for count in planes], share_inputs=True)
        except RuntimeError as error:
            raise self.misfit(size) from error
        return request


class Runner:
    """Runs a graph for one cine. Its first frame may be a still, so only its second shows that the size recurs.

    Without `wait`, the form for any size stands in while the size compiles. `is_cine` says that it does recur.
    """

    def __init__(self, graph: Graph, size: Size, *, wait: bool, is_cine: bool = False) -> None:
        self._graph = graph
        self._size = size
        self._tile_size = tile_size(*size)
        self._wait = wait
        self._is_cine = is_cine
        self._compiled: Future[Any] | None = None
        if is_cine and not wait:  # at once, so that a live run's warm-up bears the cost
            self._compiled = graph.for_size(self._tile_size)

    def __call__(self, *inputs: Floats) -> list[Floats]:
        """Each input and output is (planes, H, W). The outputs last until the graph runs again."""
        request = self._request()
        if self._tile_size == self._size:
            return self._infer(request, inputs)
        wholes = [np.empty(shape, np.float32) for shape in self._shapes(self._size)]
        for tile in tiles_of(*self._size):
            parts = self._infer(request, [each[:, *tile.place] for each in inputs])
            for part, whole, output in zip(parts, wholes, self._graph.outputs, strict=True):
                tile.paste(part, whole, output.cell_px)
        return wholes

    def _request(self) -> Any:
        graph, size = self._graph, self._tile_size
        if not self._is_cine:
            graph.note_still(size)
        if self._compiled is None and (self._is_cine or graph.recurs(size) or graph.for_any_size is None):
            self._compiled = graph.for_size(size)
        self._is_cine = True
        if self._compiled and (self._wait or self._compiled.done() or graph.for_any_size is None):
            return self._compiled.result()
        return graph.for_any_size

    def _infer(self, request: Any, inputs: Sequence[Floats]) -> list[Floats]:
        tensors = [ov.Tensor(np.ascontiguousarray(each)[None], shared_memory=True) for each in inputs]
        try:
            request.set_input_tensors(dict(enumerate(tensors)))
            batches = request.infer(share_outputs=True).to_tuple()
        except RuntimeError as error:
            raise self._graph.misfit(self._tile_size) from error
        if [batch.shape for batch in batches] != [(1, *shape) for shape in self._shapes(self._tile_size)]:
            raise self._graph.misfit(self._tile_size)
        if not all(np.isfinite(batch).all() for batch in batches):  # it would show as a black hole, and enter the past
            raise UnspeckleError(
                "the network gave NaN or infinity; it must give numbers for any picture, even where that is black "
                "or has no past, so guard its divisions, roots and logarithms"
            )
        return [batch[0] for batch in batches]

    def _shapes(self, size: Size) -> list[tuple[int, int, int]]:
        height, width = size
        return [(planes, height // cell_px, width // cell_px) for planes, cell_px in self._graph.outputs]
