"""Reads ultrasound DICOM files."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.pixels.utils import get_expected_length

from ...engines.errors import UnspeckleError
from ...engines.masks.regions import Box, DeclaredRegion
from ...engines.pixels.arrays import check_size
from .contract import ASSUMED_FPS, NotAScanError, Picture, Recording, aspect_of, damaged, rate_of
from .dicom_pixels import PHOTOMETRICS, decoded_frames

# Scanners bend the standard all the time, and pydicom's warnings about that can quote patient fields.
warnings.filterwarnings("ignore", module="pydicom")

_MAY_BE_ULTRASOUND = ("US", "IVUS", "EC", "CD", "DD", "BDUS", "OT", "SC", "")
_SYNTAXES = (
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)
_EXPORT = "export it as uncompressed 8 or 16 bit grey or RGB"
_TWO_DIMENSIONAL, _TRACES = 1, (2, 3)  # Region Spatial Format: M-mode and spectral. An ECG is drawn over tissue.
_SPECTRA = (3, 4)  # Region Data Type: pulsed and continuous wave


class DicomFile(Recording):
    suffix = ".dcm"

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            header = self.header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            self._check_kind()
            check_size(header.Columns, header.Rows, path)
            self.frame_count = int(header.get("NumberOfFrames") or 1)
            self._check_length()
            self.stepped_by = [
                keyword_for_tag(int(tag)) for tag in np.atleast_1d(self._value("FrameIncrementPointer") or [])
            ]
            is_even = "FrameTime" in self.stepped_by and any(self._numbers("FrameTime"))
            self.times_s = [] if is_even else self._stated_times_s()
            self.is_volume = "SliceLocationVector" in self.stepped_by
            self.fps = rate_of(self.times_s) or self._stated_fps()
            self.hints = tuple(self._declared_regions())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (UnspeckleError, MemoryError):
            raise
        except Exception as error:  # pydicom and its codecs raise all kinds on a bad file
            raise damaged(self.path, error) from error

    def _check_kind(self) -> None:
        header = self.header
        sop_class = uid.UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")
        modality = str(header.get("Modality") or "")
        is_ultrasound_class = "Ultrasound" in sop_class.name or " US " in sop_class.name
        if "Rows" not in header and "Image" not in sop_class.name and (sop_class.is_valid or not header.preamble):
            raise NotAScanError(f"{self.path} is a DICOM object without an image", "give a scan")
        if modality not in _MAY_BE_ULTRASOUND and not is_ultrasound_class:
            raise NotAScanError(f"{self.path} is not ultrasound, as its modality is {modality[:16]}", "give a scan")
        if not (header.get("Rows") and header.get("Columns")):
            raise damaged(self.path, "its DICOM header is incomplete")
        if sop_class == uid.EnhancedUSVolumeStorage:
            cause = f"{self.path} is an Enhanced US Volume, whose frames may hold flow as well as tissue"
            raise UnspeckleError(cause, "export its B-mode as a cine or as .nrrd")
        syntax = header.file_meta.get("TransferSyntaxUID")
        if syntax in uid.MPEGTransferSyntaxes:
            return
        if syntax and syntax not in _SYNTAXES:
            raise UnspeckleError(f"{self.path} is stored as {syntax.name}, which unspeckle does not read", _EXPORT)
        if header.PhotometricInterpretation not in PHOTOMETRICS or header.BitsAllocated not in (8, 16):
            form = f"{header.BitsAllocated}-bit {str(header.PhotometricInterpretation)[:16]}"
            raise UnspeckleError(f"{self.path} holds {form} pixels, which unspeckle does not read", _EXPORT)

    def _check_length(self) -> None:
        """Before anything is allocated for what the header claims."""
        syntax = self.header.file_meta.get("TransferSyntaxUID")
        stated, size = get_expected_length(self.header), self.path.stat().st_size
        plain = not syntax or (syntax.is_transfer_syntax and not (syntax.is_compressed or syntax.is_deflated))
        if not 0 < (self.frame_count or 0) <= size or (plain and stated > size):
            raise damaged(
                self.path, f"its header states {self.frame_count} frames in {stated} bytes, and it has {size}"
            )

    def _value(self, keyword: str) -> Any:
        """Of an element that the pixels do not depend on, and so may be unreadable."""
        try:
            return self.header.get(keyword)
        except Exception:  # pydicom raises all kinds
            return None

    def _numbers(self, keyword: str) -> list[float]:
        """Some scanners write their own locale's decimal comma."""
        try:
            return [float(str(each).replace(",", ".")) for each in np.atleast_1d(self._value(keyword) or [])]
        except ValueError:
            return []

    def _stated_times_s(self) -> list[float]:
        steps_ms = self._numbers("FrameTimeVector")[1:]
        times_s = list(accumulate((step / 1000 for step in steps_ms), initial=0.0))
        return times_s if len(times_s) == self.frame_count and rate_of(times_s) else []

    def _stated_fps(self) -> float | None:
        for keyword in ("FrameTime", "CineRate", "RecommendedDisplayFrameRate"):
            if 0 < (value := next(iter(self._numbers(keyword)), 0)) < math.inf:
                return 1000 / value if keyword == "FrameTime" else value
        return None

    def _declared_regions(self) -> Iterator[DeclaredRegion]:
        for region in (self._value("SequenceOfUltrasoundRegions") or [])[:32]:
            corners = [region.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
            form = _TRACES[1] if region.get("RegionDataType") in _SPECTRA else region.get("RegionSpatialFormat")
            if all(isinstance(each, int) for each in corners) and form in (_TWO_DIMENSIONAL, *_TRACES):
                left, top, right, bottom = corners
                yield DeclaredRegion(Box(left, top, right - left + 1, bottom - top + 1), form == _TWO_DIMENSIONAL)

    def pictures(self) -> Iterator[Picture]:
        read = 0
        # Many files state 16 whatever they hold.
        bits = max(stored, 8) if (stored := self.header.get("BitsStored") or 16) < 16 else None
        sizes = self._numbers("PixelAspectRatio") or self._numbers("PixelSpacing")  # down, then across
        with self._reading():
            for picture in decoded_frames(self.path, self.header):
                if read == self.frame_count:
                    raise damaged(self.path, f"it has more than the {read} frames that it states")
                time_s = self.times_s[read] if self.times_s else read / (self.fps or ASSUMED_FPS)
                yield replace(
                    picture,
                    time_s=time_s,
                    bits=bits,
                    pixel_aspect=aspect_of(*sizes[::-1]) if len(sizes) == 2 else picture.pixel_aspect,
                )
                read += 1
        if read != self.frame_count:
            raise damaged(self.path, f"it has {read} of {self.frame_count} frames")
