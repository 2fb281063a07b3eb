"""Gathers frames to calibrate on, and refuses those that cannot serve."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2

from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.masks.mask import Reading
from ...engines.pixels.arrays import Pixels, checked
from ...engines.pixels.depth import BitDepth
from ...stream.endpoints.addresses import redacted
from ...stream.files import open_recording
from ...stream.files.contract import NotAScanError, OtherFormatError
from ...stream.files.patterns import is_pattern
from ...stream.sources import open_source
from ...stream.sources.contract import Capture, Playback
from ...stream.sources.interlace import Deinterlacer
from ..data.ledger import NO_PICTURE, USED, Ledger
from ..data.scans import grey, scan_files, spread_frames

log = logging.getLogger(__name__)

FEWEST_FRAMES = 10
FEWEST_DIFFERENT = 6
MOST_FRAMES = 48
FRAMES_OF_EACH_FILE = 4  # at least, however many files there are
LEAST_CHANGE = 0.25  # grey levels, on average: a codec's flicker on a frozen picture stays below it
FIRST_FRAME_S = 15.0


@dataclass(frozen=True)
class MaskedFrame:
    frame: Pixels  # as it came
    grey: Pixels
    mask: Reading
    tissue: Pixels


def _is_scan(path: Path) -> bool:
    try:
        return bool(open_recording(path))
    except (NotAScanError, OtherFormatError):
        return False


def _from_files(source: Path, ledger: Ledger) -> dict[Path, list[Pixels]]:
    if source.is_dir():
        ledger.update(dict.fromkeys(scan_files(source), NO_PICTURE))
        paths = [path for path in ledger if _is_scan(path)]
    else:
        paths = [source]
    if not paths:
        return {}
    ledger.update(dict.fromkeys(paths, f"beyond the {MOST_FRAMES} files that are sampled"))
    paths = paths[:: math.ceil(len(paths) / MOST_FRAMES)]
    frames_each = max(FRAMES_OF_EACH_FILE, MOST_FRAMES // len(paths))
    return {path: list(spread_frames(path, frames_each)) for path in paths}


def _from_live(name: str, seconds: float, keys: Path | None) -> list[Pixels]:
    source = open_source(name, Playback(keys=keys))
    frames: list[Pixels] = []
    stop = threading.Event()
    outcome = Future[None]()
    first_frame = threading.Event()

    def read() -> None:
        due = 0.0
        try:
            for arrival in source.captures(stop):
                if isinstance(arrival, Capture) and time.monotonic() >= due:
                    due = time.monotonic() + seconds / MOST_FRAMES
                    frames.append(Deinterlacer()(checked(arrival.pixels), arrival.fields))
                    first_frame.set()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)
        first_frame.set()

    # On a thread of its own, because a read from a device whose cable is out may never return.
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    if not first_frame.wait(FIRST_FRAME_S):
        stop.set()
        raise UnspeckleError(f"no frame came from {redacted(name)} in {FIRST_FRAME_S:g} s; check that it is sending")
    if frames:
        log.info("Recording for %g s. Sweep the probe over tissue", seconds)
    reader.join(seconds)
    stop.set()
    reader.join(1)
    if outcome.done():
        outcome.result()
    return frames[:]


def _differ(one: MaskedFrame, other: MaskedFrame) -> bool:
    change = cv2.absdiff(one.grey, other.grey)[one.tissue & other.tissue]
    return not change.size or change.mean() > LEAST_CHANGE


def gather(source: str, seconds: float, keys: Path | None = None, ledger: Ledger | None = None) -> list[MaskedFrame]:
    """Frames of one size, in order, each different from the one before."""
    if ledger is None:
        ledger = Ledger()
    path = Path(source)
    is_recorded = path.exists() or is_pattern(path)
    clips = _from_files(path, ledger) if is_recorded else {path: _from_live(source, seconds, keys)}
    sizes = Counter(frame.shape[:2] for clip in clips.values() for frame in clip)
    size, count = sizes.most_common(1)[0] if sizes else ((0, 0), 0)
    if count < FEWEST_FRAMES:
        of_one_size = " of one size" if len(sizes) > 1 else ""
        raise UnspeckleError(f"the source is too short: {count} frame(s){of_one_size}; give {FEWEST_FRAMES} or more")
    if len(sizes) > 1:
        log.warning("Left out %d frame(s) that are not %d×%d", sizes.total() - count, size[1], size[0])
    shots = []
    for path, clip in clips.items():
        fitting = [frame for frame in clip if frame.shape[:2] == size]
        found = _with_masks(fitting)
        shots += found
        if not is_recorded:
            continue
        if found:
            ledger[path] = USED
        elif fitting:
            ledger[path] = "no tissue"
        else:
            ledger[path] = f"not {size[1]}×{size[0]}"
    if len(shots) < FEWEST_FRAMES:
        raise UnspeckleError("this is not ultrasound, or the probe is in air: no tissue was found; give B-mode video")
    different = [shots[0], *(after for before, after in pairwise(shots) if _differ(before, after))]
    if len(different) < FEWEST_DIFFERENT:
        raise UnspeckleError(f"the picture is frozen: {len(different)} of {len(shots)} frames differ; scan live tissue")
    return different


def _with_masks(frames: Sequence[Pixels]) -> list[MaskedFrame]:
    despeckler = Despeckler("prssd-fast", "openvino")
    depth = BitDepth()
    shots = []
    cine = despeckler.cine()
    for frame in frames:
        assert despeckler.loaded
        if (mask := cine.find_tissue(frame, None, despeckler.loaded)) and mask.tissue.any():
            shots.append(MaskedFrame(frame, grey(depth.eight_bit(frame)), mask, mask.on_frame(frame) > 0))
    return shots
