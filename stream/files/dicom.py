"""Reads ultrasound DICOM files."""

import hashlib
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
from .dicom_pixels import PHOTOMETRICS, VOLUMES_REMEDY, decoded_frames, transfer_syntax
from .dicom_spacing import spacing_of

# Scanners bend the standard all the time, and pydicom's warnings about that can quote patient fields.
warnings.filterwarnings("ignore", module="pydicom")

_MAY_BE_ULTRASOUND = ("US", "IVUS", "EC", "CD", "DD", "BDUS", "OT", "SC", "")
READABLE_SYNTAXES = (
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
    *uid.MPEGTransferSyntaxes,
)
_PHILIPS_VOLUMES = "1.2.840.113543.6.6.1.3.10002"  # the SOP class of QLAB's "Cartesian DICOM"
_EXPORT = "export it as uncompressed 8 or 16 bit grey or RGB"
_MOST_REGIONS = 32
_TWO_DIMENSIONAL, _M_MODE, _SPECTRAL = 1, 2, 3  # Region Spatial Format. Not an ECG's, which is drawn over tissue.
_SPECTRA = (3, 4)  # Region Data Type: pulsed and continuous wave


class DicomFile(Recording):
    suffix = ".dcm"

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            self.header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            self.syntax = transfer_syntax(self.header)
            self.class_uid = self._uid("SOPClassUID")
            self.instance_uid = self._uid("SOPInstanceUID")
            self.provenance = str(self._value("DerivationDescription") or "")
            self._check_kind()
            self._check_encoding()
            check_size(self.header.Columns, self.header.Rows, path)
            self.frame_count = int(self.header.get("NumberOfFrames") or 1)
            self._check_length()
            pointers = np.atleast_1d(self._value("FrameIncrementPointer") or [])
            self.stepped_by = [keyword_for_tag(int(tag)) for tag in pointers]  # what changes from frame to frame
            is_evenly_timed = "FrameTime" in self.stepped_by and any(self._numbers("FrameTime"))
            self.times_s = [] if is_evenly_timed else self._stated_times_s()
            self.is_volume = "SliceLocationVector" in self.stepped_by
            self.fps = rate_of(self.times_s) or self._stated_fps()
            regions = list(self._declared_regions())
            self.hints = tuple(region for region, _ in regions)
            self._spacing = spacing_of(regions, self._numbers("PixelSpacing"), self.header.Columns, self.header.Rows)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (UnspeckleError, MemoryError):
            raise
        except Exception as error:  # pydicom and its codecs raise all kinds on a bad file
            raise damaged(self.path, error) from error

    def _uid(self, keyword: str) -> uid.UID:
        """The file's own header repeats the class and the instance."""
        return uid.UID(str(self._value(keyword) or self.header.file_meta.get(f"MediaStorage{keyword}") or ""))

    def _check_kind(self) -> None:
        header = self.header
        sop_class = self.class_uid
        if sop_class == _PHILIPS_VOLUMES:
            cause = f"{self.path} is a 3-D or 4-D export, whose frames are volumes, which unspeckle does not read"
            raise UnspeckleError(cause, VOLUMES_REMEDY)
        modality = str(header.get("Modality") or "")
        is_ultrasound_class = "Ultrasound" in sop_class.name or " US " in sop_class.name
        promises_image = "Rows" in header or "Image" in sop_class.name
        is_cut_in_header = bool(header.preamble) and not sop_class.is_valid
        if not promises_image and not is_cut_in_header:
            raise NotAScanError(f"{self.path} is a DICOM object without an image", "give a scan")
        if modality not in _MAY_BE_ULTRASOUND and not is_ultrasound_class:
            raise NotAScanError(f"{self.path} is not ultrasound, as its modality is {modality[:16]}", "give a scan")
        if not (header.get("Rows") and header.get("Columns")):
            raise damaged(self.path, "its DICOM header is incomplete")
        if sop_class == uid.EnhancedUSVolumeStorage:
            cause = f"{self.path} is an Enhanced US Volume, whose frames may hold flow as well as tissue"
            raise UnspeckleError(cause, "export its B-mode as a cine or as .nrrd")

    def _check_encoding(self) -> None:
        header = self.header
        syntax = self.syntax
        if syntax in uid.MPEGTransferSyntaxes:
            return
        if syntax not in READABLE_SYNTAXES:
            raise UnspeckleError(f"{self.path} is stored as {syntax.name}, which unspeckle does not read", _EXPORT)
        if header.PhotometricInterpretation not in PHOTOMETRICS or header.BitsAllocated not in (8, 16):
            form = f"{header.BitsAllocated}-bit {str(header.PhotometricInterpretation)[:16]}"
            raise UnspeckleError(f"{self.path} holds {form} pixels, which unspeckle does not read", _EXPORT)

    def _check_length(self) -> None:
        """Before anything is allocated for what the header claims."""
        stated_bytes = get_expected_length(self.header)
        file_bytes = self.path.stat().st_size
        is_plain = not (self.syntax.is_compressed or self.syntax.is_deflated)
        has_room_for_frames = 0 < (self.frame_count or 0) <= file_bytes
        if not has_room_for_frames or (is_plain and stated_bytes > file_bytes):
            cause = f"its header states {self.frame_count} frames in {stated_bytes} bytes, and it has {file_bytes}"
            raise damaged(self.path, cause)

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
            values = self._numbers(keyword)
            if values and 0 < values[0] < math.inf:
                return 1000 / values[0] if keyword == "FrameTime" else values[0]
        return None

    def _declared_regions(self) -> Iterator[tuple[DeclaredRegion, pydicom.Dataset]]:
        for region in (self._value("SequenceOfUltrasoundRegions") or [])[:_MOST_REGIONS]:
            corners = [region.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
            form = _SPECTRAL if region.get("RegionDataType") in _SPECTRA else region.get("RegionSpatialFormat")
            if all(isinstance(each, int) for each in corners) and form in (_TWO_DIMENSIONAL, _M_MODE, _SPECTRAL):
                left, top, right, bottom = corners
                box = Box(left, top, right - left + 1, bottom - top + 1)
                yield DeclaredRegion(box, form == _TWO_DIMENSIONAL), region

    def pictures(self) -> Iterator[Picture]:
        read = 0
        digest = hashlib.sha256()
        stored_bits = self.header.get("BitsStored") or 16
        bits = max(stored_bits, 8) if stored_bits < 16 else None  # many files state 16 whatever they hold
        sizes = self._numbers("PixelAspectRatio") or self._numbers("PixelSpacing")  # down, then across
        with self._reading():
            for picture in decoded_frames(self.path, self.header):
                if read == self.frame_count:
                    raise damaged(self.path, f"it has more than the {read} frames that it states")
                time_s = self.times_s[read] if self.times_s else read / (self.fps or ASSUMED_FPS)
                aspect = aspect_of(width=sizes[1], height=sizes[0]) if len(sizes) == 2 else picture.pixel_aspect
                digest.update(picture.pixels.data)
                picture = replace(picture, time_s=time_s, bits=bits, pixel_aspect=aspect, spacing=self._spacing)
                yield replace(picture, source_digest=digest.digest())
                read += 1
        if read != self.frame_count:
            raise damaged(self.path, f"it has {read} of {self.frame_count} frames")
