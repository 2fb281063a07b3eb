"""Feeds unspeckle from a vendor SDK's callback. Run it, then: unspeckle live tcp://127.0.0.1:5555"""

import sys
import time
from collections.abc import Callable

import numpy as np

from unspeckle import Publisher
from unspeckle.stream.simulation.phantom import Phantom


def run_pretend_sdk(on_image: Callable[[bytes, int, int, float], None]) -> None:
    """Stands for your scanner's SDK."""
    phantom, start = Phantom(), time.monotonic()
    while True:
        time.sleep(1 / 30)
        elapsed_s = time.monotonic() - start
        on_image(phantom.frame(elapsed_s).tobytes(), 640, 480, elapsed_s)


with Publisher(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555") as scanner:

    def on_image(buffer: bytes, width: int, height: int, timestamp_s: float) -> None:
        scanner.send(np.frombuffer(buffer, np.uint8).reshape(height, width), timestamp_s)

    run_pretend_sdk(on_image)
