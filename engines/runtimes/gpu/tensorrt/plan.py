"""A TensorRT plan, which is a compiled network, loaded on the GPU."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from ....errors import UnspeckleError
from ....masks.overlays import NETWORK as OVERLAYS
from ....storage.cache import CacheEntry, digest
from ...diffusion import SAMPLER_INPUTS, STEP_INPUT
from ...memory.contract import MEMORY_INPUTS, MEMORY_OUTPUTS, memory_shapes
from ..drivers.contract import Driver, GpuError, gpu_failure
from ..masks import FEATURE_PLANES
from ..work import BoundNetwork, Size
from .building import BuildSpec, build_plan
from .library import Library

log = logging.getLogger(__name__)


class UnusablePlanError(GpuError):
    """The plan is damaged, or was made for another GPU or version."""


class Plan:
    """All calls need the driver to be current."""

    def __init__(self, library: Library, serialized: bytes, name: str, card: tuple[int, str]) -> None:
        self._library = library
        self._name = name
        # Only the RTX edition has these. It compiles kernels for each size, and we keep them between runs.
        self._config: Any = None
        self._kernels: Any = None
        self._kernels_entry = CacheEntry((digest(serialized), card), ".kernels")
        self._saved_kernels = b""

        library.errors.clear()
        self._runtime = library.api.Runtime(library.logger)
        self._engine = self._runtime.deserialize_cuda_engine(serialized)
        if self._engine is None:
            cause = f"TensorRT cannot load {name} ({library.complaint()})"
            raise UnusablePlanError(cause, "run `unspeckle build` here")
        self._inputs, self._outputs = self._tensor_names()
        self.has_memory = self._inputs == MEMORY_INPUTS
        self.real_bits = self._real_bits()
        self.sampler_steps: int = self._engine.get_tensor_shape(STEP_INPUT)[0] if STEP_INPUT in self._inputs else 0

    def __del__(self) -> None:
        """TensorRT's objects must go before those that made them."""
        self._config = None
        self._kernels = None
        self._engine = None
        self._runtime = None

    @classmethod
    def cached_or_built(cls, library: Library, spec: BuildSpec) -> "Plan":
        entry = spec.cache_entry(library)
        name, card = spec.network.name, (spec.sm, spec.device_name)
        if (serialized := entry.read()) is not None:
            try:
                return cls(library, serialized, name, card)
            except UnusablePlanError:
                log.info("The cached engine for %s does not load on this GPU", name)
        serialized = build_plan(library, spec)
        entry.write(serialized)
        return cls(library, serialized, name, card)

    def bind(
        self, size: Size, sources: Sequence[int], targets: Sequence[int], driver: Driver, owner: ExitStack
    ) -> BoundNetwork:
        """Makes a context for this size alone, as a captured graph holds on to its context's state."""
        context = _Context(self, self._new_context(driver, owner))
        owner.callback(context.destroy)
        self._set_shapes(context, size)
        for name, address in zip([*self._inputs, *self._outputs], [*sources, *targets], strict=True):
            if not context.api.set_tensor_address(name, address):
                raise gpu_failure(self._library.complaint())
        return BoundNetwork(
            enqueue=lambda: self._succeed(lambda: context.api.execute_async_v3(driver.stream)),
            capturable=lambda: not self._library.is_rtx or context.api.is_stream_capturable(driver.stream),
        )

    def save_kernels(self) -> None:
        serialized = self._kernels.serialize() if self._kernels else None
        if serialized is not None and bytes(serialized) != self._saved_kernels:
            self._saved_kernels = bytes(serialized)
            self._kernels_entry.write(self._saved_kernels)

    def _tensor_names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The inputs and the outputs, in the order in which they are bound."""
        names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
        is_input = self._library.api.TensorIOMode.INPUT
        inputs = tuple(name for name in names if self._engine.get_tensor_mode(name) == is_input)
        outputs = tuple(name for name in names if name not in inputs)
        if set(inputs) == set(MEMORY_INPUTS) and set(outputs) == set(MEMORY_OUTPUTS):
            return MEMORY_INPUTS, MEMORY_OUTPUTS
        if len(outputs) == 1 and set(inputs) == set(SAMPLER_INPUTS):
            return SAMPLER_INPUTS, outputs
        if len(outputs) == 1 and len(inputs) == 1:
            return inputs, outputs
        raise self._wrong_form()

    def _real_bits(self) -> int:
        types = {self._engine.get_tensor_dtype(name) for name in (*self._inputs, *self._outputs)}
        if types == {self._library.api.DataType.HALF}:
            return 16
        if types == {self._library.api.DataType.FLOAT}:
            return 32
        raise self._wrong_form()

    def _set_shapes(self, context: "_Context", size: Size) -> None:
        height, width = size
        shapes = self._shapes(height, width)
        for name in self._inputs:
            if name != STEP_INPUT and not context.api.set_input_shape(name, shapes[name]):
                raise GpuError(f"{self._name} was not built for frames of {width}×{height}", "use its ONNX file")
        if any(tuple(context.api.get_tensor_shape(name)) != shapes[name] for name in self._outputs):
            raise self._wrong_form()

    def _shapes(self, height: int, width: int) -> dict[str, tuple[int, ...]]:
        if self.has_memory:
            return memory_shapes(height, width)
        image = (1, 1, height, width)
        given = (1, height, width, FEATURE_PLANES) if self._name == OVERLAYS.name else image
        return dict.fromkeys(self._inputs, given) | dict.fromkeys(self._outputs, image)

    def _new_context(self, driver: Driver, owner: ExitStack) -> Any:
        self._library.errors.clear()
        if not self._library.is_rtx:
            return self._succeed(self._engine.create_execution_context)
        # The RTX edition's plans are built to allocate nothing themselves, so that they can go into a graph.
        memory_bytes = self._engine.device_memory_size_v2
        memory = driver.allocate(max(memory_bytes, 1), owner)
        context = self._succeed(lambda: self._engine.create_execution_context(self._rtx_config()))
        context.set_device_memory(memory, memory_bytes)  # if this fails, so does the first run
        return context

    def _rtx_config(self) -> Any:
        if self._config is not None:
            return self._config
        api = self._library.api
        config = self._succeed(self._engine.create_runtime_config)
        config.set_execution_context_allocation_strategy(api.ExecutionContextAllocationStrategy.USER_MANAGED)
        # By default it starts on slow general kernels, which a graph would then keep for good.
        config.dynamic_shapes_kernel_specialization_strategy = api.DynamicShapesKernelSpecializationStrategy.EAGER
        self._kernels = self._succeed(config.create_runtime_cache)
        self._saved_kernels = self._kernels_entry.read() or b""
        if self._saved_kernels:
            self._kernels.deserialize(self._saved_kernels)  # which refuses those of another driver or version
            self._library.errors.clear()
        self._succeed(lambda: config.set_runtime_cache(self._kernels))
        self._config = config
        return config

    def _succeed(self, call: Callable[[], Any]) -> Any:
        """TensorRT fails by returning None or False, and logs why."""
        result = call()
        if not result:
            raise gpu_failure(self._library.complaint())
        return result

    def _wrong_form(self) -> UnspeckleError:
        return UnspeckleError(f"{self._name} must map one (1, 1, H, W) float image to another; export it so")


class _Context:
    """The only reference to one of TensorRT's contexts, so that it goes when told to, and before its plan."""

    def __init__(self, plan: Plan, api: Any) -> None:
        self.api = api
        self._plan = plan

    def destroy(self) -> None:
        self.api = None
