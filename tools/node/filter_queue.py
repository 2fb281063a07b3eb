"""Takes the spool's originals through a batch's workers."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ...engines.storage.atomic import partial_in
from ..replay.manifest import Entry
from ..replay.workers import LocalRunner
from .retries import POLL_S, Clock, Retries
from .spool import Spool, objects_in

log = logging.getLogger(__name__)

MOST_CRASHES = 3  # one may be the work of a kill, or of another program's hunger for memory
STALL_S = 120  # a worker whose result has not grown for so long hangs, and that counts as a crash


@dataclass
class _Job:
    original: Path
    partial: Path
    future: Future[Entry]
    grown_s: float  # when the result was last seen to grow
    written_bytes: int = 0
    has_stalled: bool = False

    def watch(self, now_s: float) -> None:
        with suppress(OSError):  # there is no file before the first frame
            if (size := self.partial.stat().st_size) != self.written_bytes:
                self.written_bytes = size
                self.grown_s = now_s
        if now_s - self.grown_s > STALL_S:
            self.has_stalled = True


class FilterQueue:
    def __init__(self, spool: Spool, runners: Sequence[LocalRunner], clock: Clock = time.monotonic) -> None:
        self._spool = spool
        self._runners = runners
        self._clock = clock
        self._jobs: dict[LocalRunner, _Job] = {}
        self._retries = Retries(clock)
        self._crashes: Counter[Path] = Counter()

    def run(self) -> NoReturn:
        while True:
            self._spool.received.clear()
            self.step()
            self._spool.received.wait(POLL_S)

    def step(self) -> None:
        """Concludes the jobs that are done, ends those that hang, and gives each idle runner the next original."""
        for runner, job in list(self._jobs.items()):
            if job.future.done():
                del self._jobs[runner]
                self._conclude(job, runner.entry(job.original, job.future))
            else:
                job.watch(self._clock())
                if job.has_stalled:
                    runner.kill()
        idle = [runner for runner in self._runners if runner not in self._jobs]
        under_way = {job.original for job in self._jobs.values()}
        waiting = [file for file in objects_in(self._spool.incoming) if file not in under_way]
        for runner, original in zip(idle, self._retries.in_turn(waiting), strict=False):
            partial = partial_in(self._spool.outgoing)
            future = runner.submit(original, partial)
            future.add_done_callback(lambda _: self._spool.received.set())
            self._jobs[runner] = _Job(original, partial, future, self._clock())

    def _conclude(self, job: _Job, entry: Entry) -> None:
        original = job.original
        if entry.cause == "crash":
            self._crashes[original] += 1
            if job.has_stalled:
                entry = Entry.failed(f"{original}: its worker made no progress for {STALL_S} s", "crash")
        try:
            if entry.cause == "storage" or (entry.cause == "crash" and self._crashes[original] < MOST_CRASHES):
                self._retries.postpone(original, entry.reason)  # which only the system has worded
            else:
                self._file_away(job, entry)
                self._retries.forget(original)
                del self._crashes[original]
        except OSError as error:
            self._retries.postpone(original, f"{original}: {error.strerror}; check permissions and free space")
        finally:
            with suppress(OSError):
                job.partial.unlink()

    def _file_away(self, job: _Job, entry: Entry) -> None:
        name = job.original.name
        if entry.outcome == "despeckled":
            self._spool.replace_by_result(job.original, job.partial)
            percent = 100 * (entry.share_filtered or 0)
            log.info("%s: filtered %d frame(s), %.0f%% of the picture", name, entry.frames, percent)
            if entry.misfit_frames:
                log.warning("%s: the scanner file does not fit, so it got the general engine", name)
        elif entry.cause == "own output":
            job.original.unlink(missing_ok=True)
            log.info("%s: passed over, as unspeckle made it", name)
        else:
            # One without tissue too. Sent on as it is, it would circle between us and a PACS that forwards everything.
            note = self._spool.put_aside(job.original, entry.reason)
            log.warning("%s: set aside; the reason is in %s", name, note)  # as a decoder's words may quote a field
