"""Loads a user's scans as 8-bit grey images, to learn from."""

from itertools import islice
from pathlib import Path

import cv2

from ..engines.arrays import Pixels
from ..engines.errors import UnspeckleError
from ..stream.depth import ScreenDepth
from ..stream.files import open_recording
from ..stream.files.contract import NotAScanError

FRAMES_PER_CINE = 8


def load_scans(source: Path) -> list[Pixels]:
    """Every still, and a few spread-out frames of every cine, in a file or anywhere under a folder."""
    if not source.exists():
        raise UnspeckleError(f"{source} does not exist; give a folder of scans")
    scans = []
    for path in sorted(file for file in source.rglob("[!.]*") if file.is_file()) if source.is_dir() else [source]:
        try:
            recording = open_recording(path)
        except NotAScanError:
            continue
        spacing = max(1, (recording.frame_count or 100) // FRAMES_PER_CINE)
        depth = ScreenDepth()
        for picture in islice(recording.pictures(), 0, spacing * FRAMES_PER_CINE, spacing):
            depth.follow(picture.pixels)
            pixels = depth.eight_bit(picture.pixels)
            scans.append(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    if not scans:
        raise UnspeckleError(f"no scans in {source}; give a folder of images, videos or DICOM files")
    return scans
