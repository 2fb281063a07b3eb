"""The worker processes of a batch. Each takes one file at a time."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from typing import Any, Protocol

import cv2

from ...engines.errors import UnspeckleError
from ...stream.files.contract import NotAScanError
from .job import Replayer, ReplaySettings, own_suffix
from .manifest import Entry, Fingerprint
from .own_outputs import OwnOutputError


class FileRunner(Protocol):
    """A `FileWorker` in another process, on this machine or on a cluster."""

    def submit(self, source: Path, partial: Path) -> Future[Entry]: ...

    def entry(self, source: Path, finished: Future[Entry]) -> Entry:
        """The worker's own entry, or a failure if the worker was lost."""


class FileWorker:
    """Writes to a partial file only. The batch alone gives final names, so a retried job cannot do harm."""

    def __init__(self, order: ReplaySettings) -> None:
        logging.getLogger("unspeckle").setLevel(logging.ERROR)
        cv2.setNumThreads(1)
        self._order = order

    @cached_property
    def _replayer(self) -> Replayer:
        """It is made for the first file, so that an engine that cannot load here is given as that file's reason."""
        return Replayer(self._order)

    def process(self, source: Path, partial: Path) -> Entry:
        try:
            return self._despeckle(source, partial)
        except OwnOutputError as error:
            return Entry.skipped(str(error), "own output")
        except NotAScanError as error:
            return Entry.skipped(error.cause)
        except UnspeckleError as error:
            return Entry.failed(str(error))
        except MemoryError:
            return Entry.failed(f"{source}: there is not enough memory for it; lower --jobs", "crash")
        except OSError as error:
            reason = f"{source}: {error.strerror or error}; check permissions and free space"
            return Entry.failed(reason, "storage" if error.errno else None)  # pydicom raises one for a bad value too
        except Exception as error:  # one file must not end a batch of thousands
            return Entry.failed(f"{source}: unexpected {type(error).__name__}; replay it alone for details")

    def _despeckle(self, source: Path, partial: Path) -> Entry:
        recording = self._order.open(source)
        original = Fingerprint.of(source)
        partial.parent.mkdir(parents=True, exist_ok=True)
        done = self._replayer.to_file(recording, partial, own_suffix(recording))
        return Entry(
            path="",
            outcome="despeckled" if done.found_tissue else "unchanged",
            reason=done.note,
            frames=done.frames,
            misfit_frames=done.misfit_frames,
            share_filtered=round(done.share_filtered, 4),
            source=original,
            output=Fingerprint.of(partial),
        )


_worker: FileWorker  # of this process, if it is a pool's


def _start_worker(order: ReplaySettings) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the batch ends us
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _worker = FileWorker(order)


def _process_in_worker(source: Path, partial: Path) -> Entry:
    return _worker.process(source, partial)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


class _RememberingContext(SpawnContext):
    """Keeps hold of the process that a pool starts, as the pool can neither kill it nor give its exit status."""

    process: SpawnProcess | None = None

    def Process(self, **options: Any) -> SpawnProcess:  # type: ignore[override]
        self.process = SpawnProcess(**options)
        return self.process


class LocalRunner:
    """A pool of one process. A crash breaks a whole pool, and so a codec that crashes costs one file."""

    def __init__(self, order: ReplaySettings) -> None:
        self._order = order
        self._context = _RememberingContext()
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, initializer=_start_worker, initargs=(self._order,))

    def submit(self, source: Path, partial: Path) -> Future[Entry]:
        try:
            return self._pool.submit(_process_in_worker, source, partial)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(_process_in_worker, source, partial)

    def entry(self, source: Path, finished: Future[Entry]) -> Entry:
        try:
            return finished.result()
        except BrokenProcessPool:
            self._pool.shutdown()  # which waits for the exit status
            assert self._context.process
            status = self._context.process.exitcode
            return Entry.failed(f"{source}: its process died with status {status}; run again", "crash")

    def kill(self) -> None:
        """A file that is under way ends as a crash, and the next gets a new process."""
        process = self._context.process
        if process and process.is_alive():
            process.kill()

    def close(self) -> None:
        self.kill()
        self._pool.shutdown()


@contextmanager
def local_runners(order: ReplaySettings, count: int) -> Iterator[Sequence[LocalRunner]]:
    cores_each = max(1, (os.cpu_count() or 1) // count)
    order = replace(order, settings=replace(order.settings, threads=order.settings.threads or cores_each))
    with ExitStack() as stack:
        yield [stack.enter_context(closing(LocalRunner(order))) for _ in range(count)]
