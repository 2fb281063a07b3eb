"""Runs a loop over bands of rows, one for each thread."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

FEWEST_ROWS = 32


class Bands:
    def __init__(self, threads: int | None = 1) -> None:
        self._threads = threads or os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._threads, "filter")

    def run(self, loop: Callable[..., None], rows: int, *arguments: object) -> None:
        """`loop` takes the arguments, then its first row and the one after its last."""
        count = max(1, min(self._threads, rows // FEWEST_ROWS))
        own, *others = pairwise(rows * band // count for band in range(count + 1))
        running = [self._pool.submit(loop, *arguments, *band) for band in others]
        loop(*arguments, *own)
        for band in running:
            band.result()
