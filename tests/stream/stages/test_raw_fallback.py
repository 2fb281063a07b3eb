import threading
import time
from contextlib import closing

import numpy as np

from unspeckle import Publisher
from unspeckle.stream.links.client import FrameClient
from unspeckle.stream.stages.raw_fallback import frames_or_raw
from unspeckle.stream.stages.receiver import FrameReceiver
from unspeckle.stream.supervision.heartbeat import Heartbeat

RAW, CLEAN = (np.full((8, 8), level, np.uint8) for level in (1, 2))


def test_a_stall_of_the_display_is_not_taken_for_the_worker_s_silence(address, monkeypatch):
    monkeypatch.setattr("unspeckle.stream.stages.raw_fallback.SILENT_WAITS", 50)  # a second, as this machine is busy
    with (
        Publisher(address("raw")) as scanner,
        Publisher(address("clean")) as worker,
        closing(FrameClient(address("clean"))) as subscriber,
    ):
        receiver = FrameReceiver(subscriber, "display", budget_ms=60_000)
        with closing(frames_or_raw(receiver, address("raw"), None, threading.Event(), Heartbeat())) as frames:
            scanner.send(RAW)
            worker.send(CLEAN)
            next(frames)
            time.sleep(1.2)
            threading.Timer(0.2, worker.send, [CLEAN]).start()
            assert np.array_equal(next(frames).pixels, CLEAN)
