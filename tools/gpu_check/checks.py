"""The checks of `make gpu-check`, in their order."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.errors import UnspeckleError
from ...engines.runtimes.gpu.drivers import DRIVERS, open_driver
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.runtime import GpuRuntime
from . import parity, speed
from .outcome import Outcome, attempt
from .report import TENSORRT

FP32_LIMIT, FP16_LIMIT = 1, 2  # grey levels
OTHER_ENGINES = ("ddpm-4", "lprnn", "prssd-large")


def all_checks(driver: Driver, tests: Path | None) -> Iterator[Outcome]:
    for binding in DRIVERS:
        yield attempt(f"Every kernel against the CPU, through {binding}", partial(_kernels_match, binding))
    yield attempt("The sampler's kernel against NumPy", lambda: parity.sampler_kernel_matches(driver))
    yield attempt("Motion and memory against NumPy", lambda: parity.memory_kernels_match(driver))
    yield attempt("Kernels and copies alone, at 1080p", lambda: speed.kernels_and_copies(driver))

    with_tensorrt = list[Outcome]()
    for outcome in _tensorrt_checks(driver):
        with_tensorrt.append(outcome)
        yield outcome
    if with_tensorrt[0].verdict == "not run":
        yield from _default_engine_checks("PyTorch, as a stand-in", cache(partial(_with_pytorch, driver)))
    if tests:
        yield attempt("Driver and worker tests", partial(_run_tests, tests))


def _kernels_match(binding: str) -> str:
    return parity.kernels_match(open_driver(binding))


def _tensorrt_checks(driver: Driver) -> Iterator[Outcome]:
    def matches(engine: str, precision: str, limit: float) -> str:
        return parity.step_matches(parity.tensorrt(driver, precision, engine), limit, engine)

    yield attempt(f"prssd on {TENSORRT} FP32, against the CPU", partial(matches, DEFAULT_ENGINE, "fp32", FP32_LIMIT))
    yield from _default_engine_checks(f"{TENSORRT} FP16", cache(partial(parity.tensorrt, driver, "fp16")))
    for engine in OTHER_ENGINES:
        yield attempt(f"{engine} on {TENSORRT} FP16, against the CPU", partial(matches, engine, "fp16", FP16_LIMIT))
    yield attempt(
        f"ddpm on {TENSORRT} FP16: the whole step at 1080p",
        lambda: speed.whole_step(parity.tensorrt(driver, "fp16", "ddpm")),
    )


def _default_engine_checks(name: str, runtime: Callable[[], GpuRuntime]) -> Iterator[Outcome]:
    yield attempt(f"prssd on {name}, against the CPU", lambda: parity.step_matches(runtime(), FP16_LIMIT))
    yield attempt(f"prssd on {name}: the whole step at 1080p", lambda: speed.whole_step(runtime()))
    yield attempt(f"prssd on {name}: live at 1080p", lambda: _live_run(runtime()))


def _live_run(gpu: GpuRuntime) -> str:
    from .live import live_run  # which needs all of a plain install

    return live_run(gpu)


def _with_pytorch(driver: Driver) -> GpuRuntime:
    from ...calibration.export.eager import TorchNetworks

    return GpuRuntime(driver, TorchNetworks("cuda"))


def _run_tests(folder: Path) -> str:
    if not find_spec("pytest"):
        raise ImportError("pytest is not installed")
    options = ["-q", "-c", "/dev/null", "-p", "no:cacheprovider", f"--rootdir={folder}", f"--confcutdir={folder}"]
    result = subprocess.run([sys.executable, "-m", "pytest", *options, folder], capture_output=True, text=True)
    summary = result.stdout.strip().rpartition("\n")[2]
    if result.returncode:
        print(result.stdout, result.stderr)
        raise UnspeckleError(summary)
    return summary
