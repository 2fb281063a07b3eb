"""Times a live run on a GPU. Unlike the other checks, this needs all of a plain install."""

import tempfile
import threading
import time
from contextlib import closing

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.runtimes.gpu.runtime import GpuRuntime
from ...engines.settings import Settings
from ...stream.links.subscriber import Delivery, Subscriber
from ...stream.publisher import Publisher
from ...stream.stages.worker import run_worker
from ...stream.supervision.heartbeat import Heartbeat
from .samples import big_screens
from .speed import spread

SECONDS, LIVE_FPS = 3.0, 60


def running_on(gpu: GpuRuntime, engine: str) -> Despeckler:
    despeckler = Despeckler(engine, "openvino", 1)
    assert despeckler.loaded
    despeckler.loaded.general.gpu, despeckler.loaded.general.insists_on_gpu = gpu, True
    return despeckler


def live_run(gpu: GpuRuntime) -> str:
    """From `Publisher.send` to a subscriber, through the worker's own loop and its sockets."""

    class OnThisGpu(Settings):
        def despeckler(self) -> Despeckler:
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
                ends = min(ends, now + SECONDS)
                ages_ms.append((got.received_ns - got.frame.facts.captured_ns) / 1e6)
            time.sleep(max(0, now + 1 / LIVE_FPS - time.monotonic()))
        stop.set()
        worker.join()
    if not ages_ms:
        raise UnspeckleError("no frame came through the worker")
    return f"{len(ages_ms)} frames, {spread(ages_ms)}"
