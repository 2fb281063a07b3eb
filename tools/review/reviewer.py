"""Does the work of a review: it filters frames for the page, and writes exports."""

from collections.abc import Iterator
from dataclasses import replace

from ...engines.catalogue import UNFILTERED, find_engine
from ...engines.errors import UnspeckleError
from ...stream.files import write_recording
from ...stream.files.contract import Origin, Picture
from ...stream.sinks.browser.packing import Packer
from ..replay.job import Replayer, ReplaySettings, own_suffix
from .frames import Frames, Setting
from .orders import Export, Seek
from .scans import Clip, Scan

PATIENCE_S = 0.2  # after so long a seek reports its progress, and may be given up


class Reviewer:
    """Seeks must come one at a time. Exports may run beside them."""

    def __init__(self, order: ReplaySettings) -> None:
        self._order = order
        self.frames = Frames(order.settings, order.deinterlace)

    def seek(self, scan: Scan, seek: Seek) -> bytes | int:
        """The frame as the page reads it, or how many are filtered so far."""
        found = self.frames.seek(Setting(scan, seek.engine, seek.strength), seek.index, PATIENCE_S)
        if isinstance(found, int):
            return found
        facts = {"index": found.index, "timeS": (found.frame.facts.elapsed_ns or 0) / 1e9}
        return Packer().pack(found.frame, found.bits, True, facts)

    def export(self, scan: Scan, export: Export) -> bool:
        """False if the engine found no tissue, so that the frames are unfiltered."""
        recording = scan.open()
        suffix = export.suffix or own_suffix(recording)
        if isinstance(recording, Clip) and _was_shown_live(recording, export):
            return _write_as_shown(recording, export, suffix)
        order = replace(
            self._order,
            settings=replace(self._order.settings, engine=export.engine, strength=export.strength),
            compare=export.beside is not None,
            other_engines=(export.beside,) if export.beside else (),
            frames=slice(export.frames.start, export.frames.stop),
        )
        return Replayer(order).to_file(recording, export.file, suffix, lambda: _check_is_wanted(export)).found_tissue


def _check_is_wanted(export: Export) -> None:
    if not export.ticket.exists():
        raise UnspeckleError("the export was cancelled")


def _was_shown_live(clip: Clip, export: Export) -> bool:
    """If so, those very pixels are saved. Filtered anew they would differ a little, as the past before them is gone."""
    engine = find_engine(export.engine).name
    if export.beside or engine == UNFILTERED or export.frames.stop > len(clip.frames):
        return False
    return all(clip.was_shown_with(index, engine, export.strength) for index in export.frames)


def _write_as_shown(clip: Clip, export: Export, suffix: str) -> bool:
    def pictures() -> Iterator[Picture]:
        for picture in clip.results(export.frames):
            _check_is_wanted(export)
            yield picture

    statuses = [status for index in export.frames if (status := clip.frames[index].facts.filter_status)]
    origin = Origin(clip, f"{statuses[0].provenance}, as shown live", frames=export.frames)
    write_recording(export.file, suffix, pictures(), origin)
    return any(status.filtered for status in statuses)
