"""Reads ultrasound DICOM files."""

import copy
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, iter_pixels

from ...engines.arrays import Pixels, check_size
from ...engines.errors import UnspeckleError
from .contract import ASSUMED_FPS, NotAScanError, Picture, damaged

# Scanners bend the standard all the time, and pydicom's warnings about that can quote patient fields.
warnings.filterwarnings("ignore", module="pydicom")


class DicomFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            self.header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            if "Rows" not in self.header:
                sop_class = self.header.file_meta.get("MediaStorageSOPClassUID")
                if not sop_class or "Image" in sop_class.name:
                    raise damaged(path, "its DICOM header is incomplete")
                raise NotAScanError(f"{path} is a DICOM object without an image; give a scan")
            check_size(self.header.Columns, self.header.Rows, path)
            self.frame_count: int | None = int(self.header.get("NumberOfFrames") or 1)
            self._times_s = self._stated_times_s()
        self.fps: float | None = self._stated_fps()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnspeckleError:
            raise
        except Exception as error:  # pydicom and its codecs raise all kinds on a bad file
            raise damaged(self.path, error) from error

    def _stated_times_s(self) -> list[float]:
        steps_ms = [float(step) for step in np.atleast_1d(self.header.get("FrameTimeVector") or [])][1:]
        if len(steps_ms) + 1 == self.frame_count and all(0 < step < math.inf for step in steps_ms):
            return [time_ms / 1000 for time_ms in accumulate(steps_ms, initial=0.0)]
        return []

    def _stated_fps(self) -> float | None:
        if len(self._times_s) > 1:
            return (len(self._times_s) - 1) / self._times_s[-1]
        for keyword in ("FrameTime", "CineRate", "RecommendedDisplayFrameRate"):
            with self._reading():
                value = float(self.header.get(keyword) or 0)
            if 0 < value < math.inf:
                return 1000 / value if keyword == "FrameTime" else value
        return None

    def pictures(self) -> Iterator[Picture]:
        header, read = self.header, 0
        with self._reading():
            palette = self._palette() if header.PhotometricInterpretation == "PALETTE COLOR" else None
            for stored in iter_pixels(self.path):  # which converts YBR to RGB
                pixels = self._unsigned(stored) if palette is None else palette[stored]
                time_s = self._times_s[read] if self._times_s else read / (self.fps or ASSUMED_FPS)
                yield Picture(np.ascontiguousarray(pixels), time_s)
                read += 1
        if read != self.frame_count:
            raise damaged(self.path, f"it has {read} of {self.frame_count} frames")

    def _unsigned(self, stored: Pixels) -> Pixels:
        if stored.dtype.kind != "u" or stored.itemsize > 2:
            raise UnspeckleError(
                f"{self.path} holds signed or 32-bit pixels, which B-mode never has; give a B-mode scan"
            )
        pixels = stored.astype(stored.dtype.newbyteorder("="))
        if self.header.PhotometricInterpretation == "MONOCHROME1":
            return np.asarray((1 << self.header.BitsStored) - 1 - pixels)
        return pixels

    def _palette(self) -> Pixels:
        """The 8-bit colour of every stored value."""
        header = copy.deepcopy(self.header)
        if header.original_encoding[1] is False:  # pydicom reads a plain table as little endian regardless
            for colour in ("Red", "Green", "Blue"):
                if (keyword := f"{colour}PaletteColorLookupTableData") in header:
                    header[keyword].value = np.frombuffer(header[keyword].value, ">u2").astype("<u2").tobytes()
        values = np.arange(1 << header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}")
        table = apply_color_lut(values, header)[:, :3]
        # Some scanners put 8-bit colours in 16-bit entries.
        return np.asarray(table >> 8 if table.max() > 255 else table, np.uint8)
