"""What a frame still costs the CPU when a GPU does the rest, measured on the stand-in driver."""

import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
from stand_in import build_stand_in

from unspeckle.engines.masks.features import overlay_features
from unspeckle.engines.runtimes.gpu.drivers import open_driver
from unspeckle.engines.runtimes.gpu.runtime import GpuRuntime
from unspeckle.tools.gpu_check.live import running_on
from unspeckle.tools.gpu_check.samples import FixedNetwork, big_screens, idle_network


class IdleNetworks:
    note, identity = "", ()

    def for_geometry(self, geometry):
        cells = overlay_features(np.zeros(geometry.area.shape[:2], np.uint8)).shape[:2]
        return idle_network(geometry), FixedNetwork(np.full(cells, -9, np.float16))

    def prepared(self):
        pass


def host_times_ms():
    """The stand-in does the card's work when it is waited for, so that time is taken out."""
    driver, waits_s, frames = open_driver(), [], big_screens(12)
    synchronize = type(driver).synchronize

    def timed(self):
        start = time.perf_counter()
        synchronize(self)
        waits_s.append(time.perf_counter() - start)

    type(driver).synchronize = timed
    cine = running_on(GpuRuntime(driver, IdleNetworks()), "prssd").cine()
    for _, frame in zip(range(100), cycle(frames + frames[-2:0:-1])):
        waits_s.clear()
        start = time.perf_counter()
        cine.step(frame)
        yield 1000 * (time.perf_counter() - start - sum(waits_s))


def share():
    yield "Frame", "p50, ms", "p95, ms"
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.check_output([sys.executable, __file__], env=build_stand_in(Path(folder)), text=True)
    yield "1080p colour, with a 1000×900 scan", *printed.split()


if __name__ == "__main__":
    print(*np.percentile(list(host_times_ms())[10:], [50, 95]).round(1))
