"""The runtimes that one network or filter is loaded in."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ..catalogue import FILTER_SUFFIX, PLAN_SUFFIXES
from ..errors import UnspeckleError
from . import CPU_RUNTIMES
from .contract import FP32_RUNTIME, GPU_RUNTIME, CpuRuntime
from .gpu.drivers import open_driver
from .gpu.drivers.contract import GpuError, NoGpuError
from .gpu.runtime import GpuRuntime
from .proof import GpuProver

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Backend:
    """The CPU stands in while the GPU prepares a new size, and may take over if it fails."""

    cpu: CpuRuntime | None  # None for a plan that TensorRT has compiled
    gpu: GpuRuntime | None = None
    prover: GpuProver | None = None  # None without both of those
    note: str = "CPU"  # on which hardware, and why
    insists_on_gpu: bool = False
    gpu_failure: str = ""

    @property
    def name(self) -> str:
        return self.cpu.name if self.cpu and not self.gpu else GPU_RUNTIME

    @property
    def uses_bfloat16(self) -> bool:
        return self.cpu is not None and self.cpu.uses_bfloat16 and not self.gpu

    def give_up_gpu(self, error: GpuError) -> None:
        if self.insists_on_gpu:
            raise error
        if not self.gpu_failure:
            log.warning("Moving to the CPU, as %s", error.cause)
        self.gpu = None
        self.prover = None
        self.gpu_failure = error.cause
        self.note = f"CPU, as {error.cause}"


def open_backend(choice: str, network: Path, threads: int | None) -> Backend:
    """`choice` is one of RUNTIMES."""
    if network.suffix.lower() == FILTER_SUFFIX:
        from .filters import FilterRuntime

        return Backend(FilterRuntime(network, threads))
    from .openvino.runtime import OpenVinoRuntime

    is_plan = network.suffix.lower() in PLAN_SUFFIXES
    if is_plan and choice in CPU_RUNTIMES:
        raise UnspeckleError(f"{network} runs only on TensorRT; give its ONNX file instead")
    cpu = None if is_plan else OpenVinoRuntime(network, threads, insists_on_fp32=choice == FP32_RUNTIME)
    backend = Backend(cpu, insists_on_gpu=is_plan or choice == GPU_RUNTIME)
    if choice in CPU_RUNTIMES:
        return backend
    try:
        backend.gpu = _open_tensorrt(network)
        backend.note = backend.gpu.note
        if cpu:
            backend.prover = GpuProver(OpenVinoRuntime(network, threads, insists_on_fp32=True))
    except NoGpuError as error:
        if backend.insists_on_gpu:
            raise
        backend.note = f"CPU, as {error if error.has_card else error.cause}"
    except GpuError as error:
        backend.give_up_gpu(error)
    return backend


def _open_tensorrt(network: Path) -> GpuRuntime:
    from .gpu.tensorrt.library import find_edition, load_library

    find_edition()  # before the driver, which takes GPU memory, and the library, which takes time
    driver = open_driver()
    from .gpu.tensorrt.networks import TensorRtNetworks

    return GpuRuntime(driver, TensorRtNetworks(network, load_library(), driver))
