"""How fast the GPU path is, from host array to host array."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle

import numpy as np

from ...engines.masks.features import overlay_features
from ...engines.pixels.arrays import Layout
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.runtime import GpuRuntime
from ...engines.runtimes.gpu.sequence import FrameSequence
from .samples import BIG_SCAN, FixedNetwork, big_screens, idle_network, masked_job, speckle

SECONDS_EACH = 1.0
BIG_SCAN_SCALE = 2


def spread(times_ms: list[float]) -> str:
    return "p50 {:.2f} ms, p99 {:.2f} ms".format(*np.percentile(times_ms, [50, 99]))


def _timed(call: Callable[[], object]) -> str:
    call()
    times_ms = []
    ends = time.perf_counter() + SECONDS_EACH
    while (start := time.perf_counter()) < ends:
        call()
        times_ms.append(1000 * (time.perf_counter() - start))
    return spread(times_ms)


def kernels_and_copies(driver: Driver) -> str:
    """For the image area of a 1080p screen."""
    job = replace(masked_job(speckle(Layout(928, 1024, 3, 8))), may_use_past=True)
    geometry = job.geometry(BIG_SCAN_SCALE)
    network = idle_network(geometry)
    overlays = FixedNetwork(np.zeros(overlay_features(job.layout.area.inside).shape[:2], np.float16))
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, network, overlays, geometry, owner)
        whole = _timed(lambda: sequence.start(job).finish())
        stages = ", ".join(f"{name} {ms:.3f}" for name, ms in sequence.stages_ms().items())
    return f"{whole} ({stages})"


def whole_step(gpu: GpuRuntime) -> str:
    """From a 1080p frame whose image area is known to its result, with both networks."""
    frames = big_screens(12)
    first = masked_job(frames[0], BIG_SCAN)
    swaying = frames + frames[-2:0:-1]
    jobs = cycle([replace(first, frame=frame, may_use_past=True, is_cut=False) for frame in swaying])
    session = gpu.prepare(first.geometry(BIG_SCAN_SCALE))
    return _timed(lambda: session.start(next(jobs)).finish())
