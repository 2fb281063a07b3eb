"""How fast the GPU path is, from host array to host array."""

import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.errors import UnspeckleError
from ...engines.masks.features import overlay_features
from ...engines.pixels.arrays import Layout
from ...engines.runtimes.contract import Blend, Geometry
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.runtime import GpuRuntime
from ...engines.runtimes.gpu.sequence import FrameSequence
from .parity import whole_plan
from .samples import FixedNetwork, big_screens, speckle

if TYPE_CHECKING:
    from ...engines.despeckler import Despeckler

SECONDS_EACH, LIVE_FPS = 1.0, 60


def _spread(times_ms: list[float]) -> str:
    return "p50 {:.2f} ms, p99 {:.2f} ms".format(*np.percentile(times_ms, [50, 99]))


def _timed(call: Callable[[], object]) -> str:
    call()
    times_ms, ends = [], time.perf_counter() + SECONDS_EACH
    while (start := time.perf_counter()) < ends:
        call()
        times_ms.append(1000 * (time.perf_counter() - start))
    return _spread(times_ms)


def running_on(gpu: GpuRuntime, engine: str) -> "Despeckler":
    from ...engines.despeckler import Despeckler

    despeckler = Despeckler(engine, "openvino", 1)
    assert despeckler.loaded
    despeckler.loaded.general.gpu, despeckler.loaded.general.insists_on_gpu = gpu, True
    return despeckler


def kernels_and_copies(driver: Driver) -> str:
    """For the image area of a 1080p screen."""
    frame, geometry = speckle(layout := Layout(928, 1024, 3, 8)), Geometry(layout, 2)
    sizes = (geometry.padded_size, overlay_features(frame[..., 0].copy()).shape[:2])
    network, overlays = (FixedNetwork(np.zeros(size, np.float16)) for size in sizes)
    with driver.current(), ExitStack() as owner:
        sequence, plan = (
            FrameSequence(driver, network, overlays, geometry, owner),
            whole_plan(frame, spares_graphics=True),
        )
        whole = _timed(lambda: sequence.run(plan, frame, 8, Blend(1, True), lambda _: None))
        return f"{whole} ({', '.join(f'{name} {ms:.3f}' for name, ms in sequence.stages_ms().items())})"


def whole_step(gpu: GpuRuntime, engine: str) -> str:
    frames = big_screens(12)
    results = running_on(gpu, engine).video(cycle(frames + frames[-2:0:-1]))
    return _timed(lambda: next(results))


def live_run(gpu: GpuRuntime) -> str:
    """From `Publisher.send` to a subscriber, through the worker's own loop and its sockets."""
    from ...engines.settings import Settings
    from ...stream.links.subscriber import Delivery, Subscriber
    from ...stream.publisher import Publisher
    from ...stream.stages.worker import run_worker
    from ...stream.supervision.heartbeat import Heartbeat

    class OnThisGpu(Settings):
        def despeckler(self) -> "Despeckler":
            return running_on(gpu, DEFAULT_ENGINE)

    stop, frames, ages_ms, sent = threading.Event(), big_screens(12), list[float](), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Publisher(f"ipc://{folder}/raw") as scanner,
        closing(Subscriber(results := f"ipc://{folder}/results")) as subscriber,
    ):
        arguments = (OnThisGpu(), scanner.address, results, 1000, stop, Heartbeat(), None, False)
        (worker := threading.Thread(target=run_worker, args=arguments)).start()
        ends = time.monotonic() + 120
        while (now := time.monotonic()) < ends and worker.is_alive():
            scanner.send(frames[sent % len(frames)])
            got, sent = subscriber.receive(), sent + 1
            if isinstance(got, Delivery) and not got.frame.facts.warm_up:
                ends = min(ends, now + 3 * SECONDS_EACH)
                ages_ms.append((got.received_ns - got.frame.facts.captured_ns) / 1e6)
            time.sleep(max(0, now + 1 / LIVE_FPS - time.monotonic()))
        stop.set()
        worker.join()
    if not ages_ms:
        raise UnspeckleError("no frame came through the worker")
    return f"{len(ages_ms)} frames, {_spread(ages_ms)}"
