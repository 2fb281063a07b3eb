"""Replays a folder of independent files into another, under the same names."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
from msgspec.structs import replace

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import commit, partial_in, remove_orphans
from ...stream.files.patterns import natural_order
from ..progress import progress_bar
from .manifest import MANIFEST, Entry, Fingerprint, Manifest, printable
from .workers import FileRunner

OpenRunners = Callable[[int], AbstractContextManager[Sequence[FileRunner]]]  # given how many files wait


@dataclass(frozen=True)
class _Job:
    file: Path
    partial: Path  # where the runner writes
    runner: FileRunner


class Batch:
    def __init__(self, source: Path, output: Path, processing: str, overwrite: bool) -> None:
        if os.path.realpath(source) == os.path.realpath(output):
            raise UnspeckleError(f"{output} is the source, which is never overwritten; choose another output")
        if output.is_file():
            raise UnspeckleError(f"{output} is a file; a folder needs a folder, and frames/%04d.png is one cine")
        self._source = source
        self._output = output
        self._processing = processing
        self._overwrite = overwrite
        self._files = sorted(self._walk(source), key=natural_order)
        if not self._files:
            raise UnspeckleError(f"there are no files in {source}; check the path")
        self._originals = {Path(os.path.realpath(file)) for file in self._files} | set(map(_place, self._files))
        self._partials: list[Path] = []
        self.entries: list[Entry] = []
        self.tally: Counter[str] = Counter()

    @property
    def outputs(self) -> list[Path]:
        """Of this run, and those of earlier runs that are still up to date."""
        written = {entry.path for entry in self.entries if entry.output}
        return [self._target(file) for file in self._files if self._name(file) in written]

    def _walk(self, folder: Path) -> Iterator[Path]:
        """All files, and the folders that are not entered, so that the manifest can say why."""
        for path in folder.iterdir():
            is_plain_folder = path.is_dir() and not path.is_symlink() and not path.name.startswith(".")
            if not (is_plain_folder and os.access(path, os.R_OK)):
                yield path
            elif os.path.realpath(path) != os.path.realpath(self._output):
                yield from self._walk(path)

    def run(self, open_runners: OpenRunners) -> None:
        self._output.mkdir(parents=True, exist_ok=True)
        with _locked(self._output), ExitStack() as stack:
            self._manifest = Manifest(self._output)
            self._manifest.save(complete=False)
            stack.callback(lambda: self._manifest.save(complete=len(self.entries) == len(self._files)))
            self._remove_partials()
            stack.callback(self._remove_partials)
            if waiting := self._conclude_those_without_work():
                self._process(waiting, stack.enter_context(open_runners(len(waiting))))

    def _remove_partials(self) -> None:
        for folder in {self._target(file).parent for file in self._files}:
            remove_orphans(folder)
        for partial in self._partials:
            with suppress(OSError):
                partial.unlink()

    def _target(self, file: Path) -> Path:
        return self._output / file.relative_to(self._source)

    def _name(self, file: Path) -> str:
        """As the manifest has it."""
        return printable(file.relative_to(self._source).as_posix())

    def _earlier(self, file: Path) -> Entry | None:
        return self._manifest.entries.get(self._name(file))

    def _own_output(self, file: Path) -> Fingerprint | None:
        earlier = self._earlier(file)
        return earlier.own_output(self._target(file)) if earlier else None

    def _refusal(self, file: Path) -> Entry | None:
        """Why the file cannot be replayed, where that is plain without opening it."""
        target = self._target(file)
        if file.name.startswith(".") or file.name == MANIFEST:
            return Entry.skipped("it is hidden, or a manifest")
        if file.is_dir() and not file.is_symlink():
            return Entry.failed(f"{file} cannot be listed; check its permissions")
        if file.exists() and not file.is_file():
            return Entry.skipped("it is a link to a folder, or a device")
        if _place(target) in self._originals:
            return Entry.failed(f"{target} is itself an original; choose another output")
        return None

    def _finished_earlier(self, file: Path) -> Entry | None:
        """The entry of an earlier run, if that run's output is still in place."""
        earlier = self._earlier(file)
        if earlier and earlier.output and earlier.output.fits(self._target(file)):
            return earlier
        return None

    def _is_up_to_date(self, file: Path, earlier: Entry) -> bool:
        return earlier.processing == self._processing and earlier.source is not None and earlier.source.fits(file)

    def _conclude_those_without_work(self) -> list[Path]:
        """Records the files that are refused or already done, and returns the others."""
        waiting = []
        for file in self._files:
            if refusal := self._refusal(file):
                self._conclude(file, refusal)
                continue
            earlier = self._finished_earlier(file)
            if earlier is None:
                waiting.append(file)
            elif self._is_up_to_date(file, earlier):
                self.entries.append(earlier)
                self.tally["already done"] += 1
            else:
                waiting.append(file)
                self.tally["redone for other settings or a changed source"] += 1
        return waiting

    def _process(self, files: list[Path], runners: Sequence[FileRunner]) -> None:
        """Each runner has one file at a time, and gets the next as soon as it is done."""
        waiting = deque(files)
        running: dict[Future[Entry], _Job] = {}

        def start_next(runner: FileRunner) -> None:
            if waiting:
                file = waiting.popleft()
                partial = partial_in(self._target(file).parent)
                self._partials.append(partial)
                running[runner.submit(file, partial)] = _Job(file, partial, runner)

        for runner in runners:
            start_next(runner)
        with progress_bar(len(files)) as advance:
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    entry = job.runner.entry(job.file, future)
                    start_next(job.runner)
                    self._publish(job.file, job.partial, entry)
                    advance("files")

    def _may_write_target(self, file: Path) -> bool:
        target = self._target(file)
        if target.is_dir():
            return False
        return self._overwrite or not os.path.lexists(target) or self._own_output(file) is not None

    def _publish(self, file: Path, partial: Path, entry: Entry) -> None:
        target = self._target(file)
        if entry.output and not self._may_write_target(file):
            entry = Entry.failed(f"{target} exists and is not from this batch; move it or add --overwrite")
        elif entry.output and not partial.exists():
            entry = Entry.failed(f"{file}: its result is not here; share the folders with every node")

        if entry.output:
            # Recorded first: after a kill in between, an output without a record would look like someone else's.
            self._conclude(file, replace(entry, processing=self._processing))
            commit(partial, target, overwrite=True)
        else:
            self._conclude(file, entry)
            if partial.exists():
                partial.unlink()

    def _conclude(self, file: Path, entry: Entry) -> None:
        entry = replace(entry, path=self._name(file), replaced=self._own_output(file))
        self._manifest.record(entry)
        self.entries.append(entry)
        self.tally[entry.outcome] += 1


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    path = folder / ".unspeckle-lock"
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(path, blocking=False))
        except filelock.Timeout as error:
            raise UnspeckleError(f"another batch is writing to {folder}; wait for it to end") from error
        if os.name == "posix":  # on Windows an open file cannot be removed, and filelock does it afterwards
            stack.callback(path.unlink, missing_ok=True)
        yield


def _place(path: Path) -> Path:
    """Where the name itself lies, whatever links lead to its folder."""
    return Path(os.path.realpath(path.parent), path.name)
