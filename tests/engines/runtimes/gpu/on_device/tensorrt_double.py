"""Replaces TensorRT's execution, which needs a GPU, with ONNX Runtime. Plans are still really built.

It enforces the rules that TensorRT-RTX 1.7 gives in its error messages and docstrings for the calls that we make.
What the library refuses is logged and refused here. What it calls undefined, or only slow, is put in `broken_rules`.
"""

import ctypes
import threading
import weakref
from unittest.mock import create_autospec

import numpy as np

from unspeckle.engines.runtimes.gpu.tensorrt import plan as plan_module
from unspeckle.engines.runtimes.gpu.tensorrt.building import build_plan
from unspeckle.engines.runtimes.gpu.tensorrt.precision import with_precision
from unspeckle.engines.runtimes.telemetry import import_onnx_runtime

BUILT = {}  # once is enough
CALLBACKS = []  # never freed, so that a late call is reported and does not crash
ALIGNMENT = 256
MEMORY_BYTES = 70_000  # that each context needs


class Execution:
    """What the tests set and look at."""

    def __init__(self, monkeypatch, library, libcuda):
        self.library, self.api, self.libcuda = library, library.api, libcuda
        self.built = {}  # each plan's spec
        self.builds = 0
        self.threads = []  # on which each context was made
        self.kernels_loaded = []
        self.broken_rules = []
        self.contexts = weakref.WeakSet()
        self.error = lambda shape: 0  # that is added to an engine's output of this shape
        self.overlay_error = 0
        self.real_runtime = self.api.Runtime
        monkeypatch.setattr(self.api, "Runtime", lambda logger: Runtime(self))
        monkeypatch.setattr(plan_module, "build_plan", self.build)

    def build(self, library, spec):
        key = (spec.network, spec.precision, spec.longest_side)
        plan = BUILT[key] = BUILT.get(key) or build_plan(library, spec)
        self.built[plan] = spec
        self.builds += 1
        return plan

    def refuse(self, why):
        self.library.logger.log(self.api.ILogger.Severity.ERROR, why)
        return False

    def require(self, holds, rule):
        if not holds:
            self.broken_rules.append(rule)

    def require_context(self, call):
        self.require(self.libcuda.stand_in_has_context(), f"{call} needs a current CUDA context")

    def is_allocated(self, address, size):
        return self.libcuda.stand_in_is_allocated(ctypes.c_void_p(address), ctypes.c_size_t(size))


class Double:
    """Has no public name that the real class lacks, and notices if it goes before what it has made."""

    def __init__(self, execution, real, maker=None):
        self._execution, self._made = execution, []
        assert not {name for name in dir(type(self)) if not name.startswith("_")} - set(dir(real))
        if maker:
            self._siblings = maker._made
            self._siblings.append(type(self).__name__)

    def __del__(self):
        self._execution.require(not self._made, f"a {type(self).__name__} went before its {self._made}")
        if hasattr(self, "_siblings"):
            self._siblings.pop()


class Runtime(Double):
    def __init__(self, execution):
        super().__init__(execution, execution.real_runtime)

    def deserialize_cuda_engine(self, plan):
        self._execution.require_context("deserialize_cuda_engine")
        if plan not in self._execution.built:
            return self._execution.refuse("the plan is not for this GPU") or None
        return Engine(self._execution, self, self._execution.built[plan])


class Engine(Double):
    device_memory_size_v2 = MEMORY_BYTES

    def __init__(self, execution, runtime, spec):
        super().__init__(execution, execution.api.ICudaEngine, runtime)
        options = import_onnx_runtime("capi._pybind_state").SessionOptions()
        options.intra_op_num_threads = 1  # more would spin on the cores of other tests
        sessions = import_onnx_runtime("capi.onnxruntime_inference_collection")
        self._session = sessions.InferenceSession(with_precision(spec.network, spec.precision), options)
        self._longest_side = spec.longest_side
        self._outputs = [each.name for each in self._session.get_outputs()]
        # In no helpful order, as the library promises none.
        self._tensors = {each.name: each for each in [*self._session.get_inputs(), *self._session.get_outputs()][::-1]}

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return [side if isinstance(side, int) else -1 for side in self._tensors[name].shape]

    def get_tensor_mode(self, name):
        modes = self._execution.api.TensorIOMode
        return modes.OUTPUT if name in self._outputs else modes.INPUT

    def get_tensor_dtype(self, name):
        types = self._execution.api.DataType
        return types.HALF if self._tensors[name].type == "tensor(float16)" else types.FLOAT

    def create_runtime_config(self):
        return _runtime_config(self._execution)

    def create_execution_context(self, runtime_config=None):
        execution = self._execution
        execution.require_context("create_execution_context")
        user_managed = execution.api.ExecutionContextAllocationStrategy.USER_MANAGED
        if runtime_config is None or runtime_config.get_execution_context_allocation_strategy() != user_managed:
            return execution.refuse("a plan built with REQUIRE_USER_ALLOCATION needs USER_MANAGED contexts") or None
        execution.threads.append(threading.current_thread())
        return Context(execution, self)


def _runtime_config(execution):
    api = execution.api

    def serialize():
        execution.require_context("IRuntimeCache.serialize")
        return b"specialised"

    def deserialize(blob):
        execution.require_context("IRuntimeCache.deserialize")
        execution.kernels_loaded.append(blob)
        return True

    cache = create_autospec(api.IRuntimeCache, instance=True, spec_set=True)
    cache.serialize.side_effect, cache.deserialize.side_effect = serialize, deserialize
    strategies = [api.ExecutionContextAllocationStrategy.STATIC]
    config = create_autospec(api.IRuntimeConfig, instance=True, spec_set=True)
    config.create_runtime_cache.return_value = cache
    config.set_runtime_cache.return_value = True
    config.set_execution_context_allocation_strategy.side_effect = strategies.append
    config.get_execution_context_allocation_strategy.side_effect = lambda: strategies[-1]
    return config


class Context(Double):
    def __init__(self, execution, engine):
        super().__init__(execution, execution.api.IExecutionContext, engine)
        execution.contexts.add(self)
        self._session, self._longest_side = engine._session, engine._longest_side
        self._outputs = engine._outputs
        self._declared = {each.name: engine.get_tensor_shape(each.name) for each in self._session.get_inputs()}
        self._real = np.dtype(np.float16 if engine.get_tensor_dtype(self._outputs[0]).name == "HALF" else np.float32)
        self._shapes, self._addresses = dict(self._declared), {}
        self._memory, self._has_run = None, False
        # A graph holds the callback by its address alone, as it does a real context's state.
        alive = weakref.ref(self)
        self._callback = ctypes.CFUNCTYPE(None)(
            lambda: alive()._infer() if alive() else execution.require(False, "a context went before its work")
        )
        CALLBACKS.append(self._callback)

    def set_device_memory(self, memory, size):
        if memory % ALIGNMENT or size < MEMORY_BYTES:
            self._execution.refuse("a context's memory must be aligned, and of device_memory_size_v2 at least")
            return
        others = [each._memory for each in self._execution.contexts if each is not self]
        self._execution.require(memory not in others, "two contexts share their memory")
        self._memory = memory

    def set_input_shape(self, name, shape):
        if name not in self._declared:
            return self._execution.refuse(f"{name} is not an input")
        declared = self._declared[name]
        least, most = (8, self._longest_side // 2) if name == "features" else (32, self._longest_side)
        if len(shape) != len(declared) or not all(
            least <= side <= most if fixed < 0 else side == fixed for side, fixed in zip(shape, declared, strict=True)
        ):
            return self._execution.refuse("the shape is outside the optimization profile")
        self._shapes[name] = shape
        return True

    def get_tensor_shape(self, name):
        if name not in self._outputs:
            return self._shapes[name]
        first = next(iter(self._shapes))
        if name == "gates":
            return (1, 2, *(side // 8 for side in self._shapes[first][2:]))
        return (1, 1, *self._shapes[first][1:3]) if first == "features" else self._shapes[first]

    def set_tensor_address(self, name, memory):
        if name not in (*self._declared, *self._outputs) or memory % ALIGNMENT:
            return self._execution.refuse(f"{name} is no tensor, or its address is not aligned")
        self._addresses[name] = memory
        return True

    def is_stream_capturable(self, stream):
        return True

    def execute_async_v3(self, stream_handle):
        execution, stream = self._execution, ctypes.c_void_p(stream_handle)
        execution.require_context("execute_async_v3")
        if not stream_handle:
            return execution.refuse("the default stream makes each run wait for the whole GPU")
        if self._memory is None:
            return execution.refuse("a USER_MANAGED context needs set_device_memory before it runs")
        if any(side < 0 for shape in self._shapes.values() for side in shape):
            return execution.refuse("not all shapes are specified")
        if set(self._addresses) != {*self._declared, *self._outputs}:
            return execution.refuse("not all addresses are set")
        is_capturing = execution.libcuda.stand_in_is_capturing(stream)
        execution.require(self._has_run or not is_capturing, "a context must run once before it is captured")
        self._has_run = True
        return execution.libcuda.stand_in_enqueue(stream, self._callback) == 0

    def _tensor(self, name):
        shape = self.get_tensor_shape(name)
        size = int(np.prod(shape)) * self._real.itemsize
        assert self._execution.is_allocated(self._addresses[name], size), f"{name} is not wholly in device memory"
        return np.frombuffer((ctypes.c_char * size).from_address(self._addresses[name]), self._real).reshape(shape)

    def _infer(self):
        execution = self._execution
        try:
            assert execution.is_allocated(self._memory, MEMORY_BYTES), "a context's memory is not in device memory"
            output, *gates = self._session.run(None, {name: self._tensor(name) for name in self._declared})
            error = execution.overlay_error if "features" in self._declared else execution.error(output.shape[2:])
            for name, values in zip(self._outputs, [output + error, *gates], strict=True):
                self._tensor(name)[:] = values
        except Exception as error:  # which ctypes would swallow
            execution.require(False, str(error))
