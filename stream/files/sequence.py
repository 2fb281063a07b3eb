"""Numbered stills that make one cine."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...engines.pixels.depth import BitDepth
from ...engines.storage.atomic import AtomicFiles
from . import open_recording
from .contract import ASSUMED_FPS, Origin, Picture, Recording
from .image import encode_image
from .kinds import IMAGE_SUFFIXES
from .patterns import matches, natural_order, numbered


class ImageSequence(Recording):
    """From a pattern like frames/%04d.png, or from all the images in a folder."""

    suffix = ".png"

    def __init__(self, path: Path, echoes: bool) -> None:
        self.path = path
        self.said_echoes = echoes
        if path.is_dir():
            images = (file for file in path.glob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES)
            self.files = dict(enumerate(sorted(images, key=natural_order)))
        else:
            self.files = matches(path, any_padding="%d" in path.name)
        if not self.files:
            raise UnspeckleError(f"no images at {path}; check the folder, and the number of digits in the pattern")
        self.frame_count = len(self.files)
        self._first = open_recording(next(iter(self.files.values())), echoes=echoes)
        self.provenance = self._first.provenance

    @property
    def holds_echoes(self) -> bool:
        return self._first.holds_echoes

    def notes(self) -> list[str]:
        return self._first.notes()

    def pictures(self) -> Iterator[Picture]:
        for index, file in enumerate(self.files.values()):
            image = open_recording(file, echoes=self.said_echoes)
            if image.frame_count != 1:
                raise UnspeckleError(f"{file} is a stack, not one frame of a sequence; give it by itself")
            for picture in image.pictures():
                yield replace(picture, time_s=index / ASSUMED_FPS)


def write_sequence(pattern: Path, pictures: Iterable[Picture], origin: Origin, overwrite: bool) -> None:
    numbers = origin.recording.files if isinstance(origin.recording, ImageSequence) else count()
    first = origin.frames.start if origin.frames else 0
    depth = BitDepth()
    surplus = matches(pattern)
    with AtomicFiles(pattern.parent, overwrite) as unfinished:
        for picture, number in zip(pictures, islice(numbers, first, None), strict=False):
            partial = unfinished.add(numbered(pattern, number))
            surplus.pop(number, None)
            partial.write_bytes(encode_image(picture, pattern.suffix.lower(), depth, origin.description))
    origin.note_lost_rate(pattern.suffix.lower())
    for path in surplus.values():  # of the cine that this one replaces, which would otherwise play on as its end
        path.unlink()
