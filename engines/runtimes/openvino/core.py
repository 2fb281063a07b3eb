"""The one OpenVINO core of a process, kept safe from signals and forks."""

import gc
import os
from functools import cache
from typing import Any

from ..telemetry import import_openvino

ov = import_openvino()


def core() -> Any:
    """Never freed. Each core sets up a stack for signal handlers, and cores freed out of turn leave a dead one."""
    return _core_of(os.getpid())


@cache
def _core_of(process: int) -> Any:
    return ov.Core()


def has_bfloat16() -> bool:
    """OpenVINO prefers it on the CPUs that have instructions for it."""
    return bool(core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16)


def compile_options(threads: int | None) -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        # bfloat16, the default on newer CPUs, holds 8 bits: too few for a network that is not made for it.
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,  # the other stages share these cores
        "INFERENCE_NUM_THREADS": threads or 0,
    }


def _forget_idle_threads() -> None:
    """OpenVINO reuses the threads of freed networks, for which a forked child would wait for ever.

    Its list of them is emptied whenever a CPU plugin is unloaded. Networks that are already garbage are freed first,
    as a child that freed one would crash on its missing threads.
    """
    gc.collect()
    ov.Core().get_versions("CPU")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_forget_idle_threads)
