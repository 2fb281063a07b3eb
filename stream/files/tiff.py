"""TIFF stills and stacks."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels, check_size
from .contract import (
    ASSUMED_FPS,
    Origin,
    Picture,
    Recording,
    aspect_from_density,
    damaged,
    eight_bit_palette,
    upright,
)

_KINDS = tifffile.PHOTOMETRIC
_MOST_SAMPLES = {_KINDS.MINISWHITE: 2, _KINDS.MINISBLACK: 2, _KINDS.PALETTE: 2, _KINDS.RGB: 4}  # one may be alpha
_PIXEL_TYPES = (np.uint8, np.uint16)
_SECONDS_IN = {"sec": 1, "s": 1, "ms": 1e-3, "msec": 1e-3}
_PLAIN_TIFF_BYTES = 3e9  # plain TIFF, which more programs read than BigTIFF, ends at 4 GB


class _Complaints(logging.Handler):
    """tifffile only logs that a stack is cut short, and gives the pages up to there."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.heard: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.heard.append(record.getMessage().rpartition("> ")[2])


class TiffFile(Recording):
    suffix = ".tif"

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as tiff:
            first = tiff.pages.first
            check_size(first.imagewidth, first.imagelength, path)
            _check_imagej_length(tiff)
            self.provenance = first.description
            self.holds_pixels = first.dtype in _PIXEL_TYPES  # and not other numbers, as a mask or a peer's result may
            series = tiff.series[0]
            stacked_axes = [
                axis for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS" and size > 1
            ]
            if first.imagedepth > 1 or len(stacked_axes) > 1:
                raise UnspeckleError(
                    f"{path} holds volumes or channels, and not a page for each frame; save it as a plain stack"
                )
            # ImageJ describes only the first frame of a large stack, and appends the rest as bare pixels.
            self._bare = len(tiff.pages) == 1 and series.is_truncated
            if self._bare:
                self.frame_count = series.size // first.size
            else:
                self.frame_count = sum(1 for _ in _pages_without_thumbnails(tiff))
            self.fps = _imagej_fps(tiff.imagej_metadata or {})

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        tifffile.logger().addHandler(complaints := _Complaints())
        try:
            with tifffile.TiffFile(self.path) as tiff:
                yield tiff
            if complaints.heard:
                raise ValueError(complaints.heard[0])
        except (UnspeckleError, MemoryError):
            raise
        except Exception as error:  # tifffile and its codecs raise all kinds on a bad file
            raise damaged(self.path, error) from error
        finally:
            tifffile.logger().removeHandler(complaints)

    def pictures(self) -> Iterator[Picture]:
        with self._opened() as tiff:
            for index, (page, stored) in enumerate(self._stored(tiff)):
                orientation = int(page.tags.valueof("Orientation", 1))
                channels = upright(self._channels(page, stored), orientation)
                across, down = page.resolution
                yield replace(
                    Picture.from_channels(channels, index / (self.fps or ASSUMED_FPS)),
                    bits=page.bitspersample if 8 < page.bitspersample < 16 else None,
                    pixel_aspect=aspect_from_density(across, down, orientation),
                )

    def stored_frames(self) -> Iterator[Pixels]:
        """Of any type of number."""
        with self._opened() as tiff:
            yield from (stored for _, stored in self._stored(tiff))

    def _stored(self, tiff: Any) -> Iterator[tuple[Any, Pixels]]:
        if self._bare:
            page = tiff.pages.first
            tiff.filehandle.seek(page.dataoffsets[0])
            for _ in range(self.frame_count or 1):
                yield page, tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size).reshape(page.shape)
            return
        for page in _pages_without_thumbnails(tiff):
            check_size(page.imagewidth, page.imagelength, self.path)
            yield page, page.asarray(maxworkers=1)

    def _channels(self, page: Any, stored: Pixels) -> Pixels:
        kind = page.photometric
        if page.compression == tifffile.COMPRESSION.JPEG and stored.ndim == 3:  # which the decoder has converted
            kind = _KINDS.RGB
        most_samples = _MOST_SAMPLES.get(kind, 0)
        if page.samplesperpixel > most_samples or stored.dtype not in _PIXEL_TYPES:
            raise UnspeckleError(f"{self.path} is not 8 or 16 bit unsigned grey or RGB; save it so")
        if kind == _KINDS.PALETTE:
            return eight_bit_palette(page.colormap.T)[stored]
        if page.axes.startswith("S"):  # a plane for each colour
            stored = np.moveaxis(stored, 0, -1)
        if kind == _KINDS.MINISWHITE:
            return np.asarray((1 << page.bitspersample) - 1 - stored)
        return stored


def _pages_without_thumbnails(tiff: Any) -> Iterator[Any]:
    # For an OME or ImageJ stack, tifffile gives stubs that lack the pages' tags.
    pages = (stub.aspage() for stub in tiff.pages)
    return (page for page in pages if not page.is_reduced)


def _imagej_fps(metadata: dict[str, Any]) -> float | None:
    """The rate of the scan, or else the one at which it is to play."""
    interval_s = metadata.get("finterval", 0) * _SECONDS_IN.get(metadata.get("tunit", "sec"), 0)
    fps = 1 / interval_s if interval_s else metadata.get("fps", 0)
    return float(fps) if 0 < fps < math.inf else None


def _check_imagej_length(tiff: Any) -> None:
    """ImageJ may describe only a stack's first page. When the rest is cut off, tifffile takes that for a still."""
    first = tiff.pages.first
    stated = (tiff.imagej_metadata or {}).get("images", 1)
    is_one_plain_page = first.is_final and len(tiff.pages) == 1
    if is_one_plain_page and first.dataoffsets[0] + stated * first.nbytes > tiff.filehandle.size:
        raise ValueError(f"it ends before the {stated} frame(s) that it states")


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    write_tiff(path, pictures, origin.frame_count, origin.description)


def write_tiff(file: Path | BinaryIO, pictures: Iterator[Picture], count: int | None, description: str) -> None:
    first = next(pictures)
    is_big = count is None or count * first.pixels.nbytes > _PLAIN_TIFF_BYTES
    with tifffile.TiffWriter(file, bigtiff=is_big) as stack:
        for picture in chain([first], pictures):
            pixels = picture.channels()
            stack.write(
                pixels,
                photometric="minisblack" if pixels.ndim == 2 else "rgb",
                compression="zlib",
                compressionargs={"level": 1},
                description=description.encode("ascii", "replace") if picture is first else None,
                resolution=(1, picture.pixel_aspect),
                resolutionunit="none",
                metadata=None,
            )
