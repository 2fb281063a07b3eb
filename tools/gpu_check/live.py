"""Times a live run on a GPU. Unlike the other checks, this needs all of a plain install."""

import tempfile
import threading
import time
from contextlib import closing
from itertools import cycle

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.runtimes.contract import GPU_RUNTIME
from ...engines.runtimes.gpu.runtime import GpuRuntime
from ...engines.settings import Settings
from ...stream.links.client import Delivery, FrameClient
from ...stream.publisher import Publisher
from ...stream.stages.worker import run_worker
from ...stream.supervision.heartbeat import Heartbeat
from .samples import big_screens
from .speed import spread

SECONDS = 3.0
FPS = 60
PATIENCE_S = 120  # for the first frame
BUDGET_MS = 1000  # so that no frame is dropped for its age


def running_on(gpu: GpuRuntime, engine: str) -> Despeckler:
    despeckler = Despeckler(engine, "openvino", threads=1)
    assert despeckler.loaded
    despeckler.loaded.general.gpu = gpu
    despeckler.loaded.general.insists_on_gpu = True
    return despeckler


def live_run(gpu: GpuRuntime) -> str:
    """From `Publisher.send` to a subscriber, through the worker's own loop and its sockets."""

    class OnThisGpu(Settings):
        def despeckler(self) -> Despeckler:
            return running_on(gpu, DEFAULT_ENGINE)

    stop = threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        Publisher(f"ipc://{folder}/raw") as scanner,
        closing(FrameClient(results := f"ipc://{folder}/results")) as subscriber,
    ):
        arguments = (OnThisGpu(), scanner.address, results, BUDGET_MS, stop, Heartbeat(), None, False)
        worker = threading.Thread(target=run_worker, args=arguments)
        worker.start()
        try:
            ages_ms = _play(scanner, subscriber, worker)
        finally:
            stop.set()
            worker.join()
    if not ages_ms:
        raise UnspeckleError("no frame came through the GPU")
    return f"{len(ages_ms)} frames, {spread(ages_ms)}"


def _play(scanner: Publisher, subscriber: FrameClient, worker: threading.Thread) -> list[float]:
    """The age of each frame that the GPU has despeckled. The CPU stands in at first."""
    frames = cycle(big_screens(12))
    ages_ms = []
    ends = time.monotonic() + PATIENCE_S
    while (now := time.monotonic()) < ends and worker.is_alive():
        scanner.send(next(frames))
        got = subscriber.receive()
        if isinstance(got, Delivery):
            facts = got.frame.facts
            if not facts.warm_up and facts.filter_status and facts.filter_status.runtime == GPU_RUNTIME:
                ends = min(ends, now + SECONDS)
                ages_ms.append((got.received_ns - facts.captured_ns) / 1e6)
        time.sleep(max(0, now + 1 / FPS - time.monotonic()))
    return ages_ms
