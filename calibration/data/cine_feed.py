"""Simulated cines in a fixed order, made here or ahead of time in other processes."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from .cines import SceneMaker, SimulatedCine, simulate_cine

AHEAD_FOR_EACH_WORKER = 8

_workers_source: "CineSource | None" = None


@dataclass(frozen=True)
class CineSource:
    make_scene: SceneMaker
    frames: int
    events: float
    seed: int

    def cine(self, index: int) -> SimulatedCine:
        return simulate_cine(np.random.default_rng([self.seed, 0, index]), self.make_scene, self.frames, self.events)


def cines_from(source: CineSource, first: int, workers: int) -> Iterator[SimulatedCine]:
    """The same cines with any number of `workers`, which end when the iterator does."""
    if not workers:
        yield from map(source.cine, count(first))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (source,))
    ahead = workers * AHEAD_FOR_EACH_WORKER
    try:
        pending = deque(pool.submit(_cine, index) for index in range(first, first + ahead))
        for index in count(first + ahead):
            pending.append(pool.submit(_cine, index))
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(source: CineSource) -> None:
    global _workers_source
    _workers_source = source
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the trainer saves its checkpoint first, and then ends them


def _cine(index: int) -> SimulatedCine:
    assert _workers_source
    return _workers_source.cine(index)
