"""Loads a user's scans as 8-bit grey images, to learn from or to test on."""

import hashlib
import logging
from collections.abc import Container, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth
from ...stream.files import open_recording
from ...stream.files.contract import NotAScanError, OtherFormatError, Picture
from ..recipe import Part
from .ledger import NO_PICTURE, Ledger

log = logging.getLogger(__name__)

FRAMES_PER_CINE = 8
TRAINING_SHARE = 0.6
FEWEST_GREYS = 12  # a label mask has fewer


class FoundScan(NamedTuple):
    path: Path
    frame: int  # counted from 0
    image: Pixels


def scan_files(source: Path) -> list[Path]:
    if not source.exists():
        raise UnspeckleError(f"{source} does not exist; give a folder of scans")
    if not source.is_dir():
        return [source]
    found = (file for file in source.rglob("*") if file.is_file())
    return sorted(file for file in found if not any(part[0] == "." for part in file.relative_to(source).parts))


def grey(pixels: Pixels) -> Pixels:
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def spread_frames(path: Path, most: int) -> Iterator[Pixels]:
    """Up to `most` frames, spread over the whole file."""
    return (picture.pixels for _, picture in _spread_pictures(path, most))


def _spread_pictures(path: Path, most: int) -> Iterator[tuple[int, Picture]]:
    recording = open_recording(path)
    spacing = max(1, (recording.frame_count or 100) // most)
    return islice(enumerate(recording.pictures()), 0, spacing * most, spacing)


def _scans_in(path: Path) -> Iterator[FoundScan]:
    depth = BitDepth()
    for number, picture in _spread_pictures(path, FRAMES_PER_CINE):
        yield FoundScan(path, number, grey(picture.eight_bit(depth)))


def _split(paths: list[Path], part: Part) -> list[Path]:
    """PR-SSD-Net's 60/40 split of each data set, here each folder. It goes by file name, and a cine stays whole."""
    chosen = []
    for _, group in groupby(sorted(paths, key=lambda path: path.parent), lambda path: path.parent):
        shuffled = sorted(group, key=lambda path: hashlib.sha256(bytes(Path(path.name))).digest())
        cut = round(TRAINING_SHARE * len(shuffled))
        chosen += {"all": shuffled, "training": shuffled[:cut], "held-out": shuffled[cut:]}[part]
    return sorted(chosen)


def load_scans(source: Path, part: Part = "all") -> list[Pixels]:
    return [scan.image for scan in scans_with_files(source, part, Ledger())]


def scans_with_files(source: Path, part: Part, ledger: Ledger, not_scans: Container[Path] = ()) -> list[FoundScan]:
    """Every still, and a few spread-out frames of every cine, in a file or anywhere under a folder.

    `not_scans` are resolved paths to pass over.
    """
    frames, skipped = {}, []
    for path in scan_files(source):
        if path.resolve() in not_scans:
            continue
        try:
            frames[path] = list(_scans_in(path))
        except (NotAScanError, OtherFormatError):
            skipped.append(path)
    if not frames:
        raise UnspeckleError(f"no scans in {source}; give a folder of images, videos or DICOM files")
    if strays := [path for path, each in frames.items() if all(_is_drawing(scan.image) for scan in each)]:
        raise UnspeckleError(
            f"{len(strays)} of the {len(frames)} pictures in {source} are label masks or blanks and not scans, "
            f"such as {strays[0]}; move them out"
        )
    if skipped:
        log.info("Skipped %d file(s) that hold no picture, such as %s", len(skipped), skipped[0].name)
    chosen = _split(list(frames), part)
    ledger.update(dict.fromkeys(skipped, NO_PICTURE) | dict.fromkeys(frames.keys() - chosen, f"not in the {part} part"))
    if not (scans := [scan for path in chosen for scan in frames[path] if not _is_drawing(scan.image)]):
        raise UnspeckleError(f"{source} has too few files to hold 40% of them out; add more")
    return scans


def _is_drawing(image: Pixels) -> bool:
    return bool(np.count_nonzero(np.bincount(image.ravel())) < FEWEST_GREYS)
