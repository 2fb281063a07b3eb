"""Writes a despeckled scan as a derived DICOM object, one frame at a time."""

import hashlib
import struct
import uuid
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import itemize_fragment
from pydicom.pixels import as_pixel_options, get_encoder
from pydicom.tag import Tag
from pydicom.valuerep import is_valid_ds

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout, Pixels
from . import jpeg_ls
from .contract import ASSUMED_FPS, Origin, Picture, of_one_layout
from .dicom import DicomFile
from .dicom_copy import copied, put, stored_text
from .dicom_pixels import PIXEL_DATA_TAG

_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, *uid.MPEGTransferSyntaxes)
_MAYBE_LOSSY_SYNTAXES = (uid.JPEG2000, uid.JPEGLSNearLossless, uid.HTJ2K)
_SYNTAXES = {
    "jpeg-ls": uid.JPEGLSLossless,
    "jpeg-2000": uid.JPEG2000Lossless,
    "rle": uid.RLELossless,
    "uncompressed": uid.ExplicitVRLittleEndian,
}
_FRAME_NUMBERS = ("StartTrim", "StopTrim", "RepresentativeFrameNumber", "FrameNumbersOfInterest", "RWavePointer")
_FOR_EACH_FRAME = ("FrameTimeVector", "SliceLocationVector", "FrameLabelVector", "PerFrameFunctionalGroupsSequence")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_END_OF_ITEMS = struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)
_LONG_STRING_BYTES = 64
_SHORT_TEXT_BYTES = 1024
_DISPLAY_SETTINGS = (
    "WindowCenter",
    "WindowWidth",
    "WindowCenterWidthExplanation",
    "VOILUTSequence",
    "PixelPaddingValue",
)
_PALETTE_MEANINGS = ("PixelComponent", "TableOf", "NumberOfTable", "PixelValueMapping")  # in a region's calibration


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording
    if not isinstance(source, DicomFile):
        raise UnspeckleError(
            f"{source.path} is not DICOM, so a .dcm would have no patient or study; write another kind"
        )
    first = next(pictures)
    syntax = _SYNTAXES[origin.transfer_syntax]
    layout = Layout.of(first.pixels)
    length = layout.nbytes * (origin.frame_count or 1)
    if length >= _UNDEFINED_LENGTH - 1 and not syntax.is_compressed:
        raise UnspeckleError(f"{source.path} would be over DICOM's limit of 4 GB uncompressed; choose jpeg-ls")
    derived = copied(pydicom.dcmread(source.path, stop_before_pixels=True, force=True))
    _describe_pixels(derived, layout)
    _describe_series(derived, source, origin)
    _describe_derivation(derived, source, origin.description)
    if origin.frames and (source.frame_count or 1) > 1:
        _describe_excerpt(derived, origin.frames)
    derived.file_meta = FileMetaDataset()
    derived.file_meta.TransferSyntaxUID = syntax
    white = (1 << derived.BitsStored) - 1
    frames = (np.minimum(picture.pixels, white) for picture in of_one_layout(chain([first], pictures), source.path))
    with path.open("wb") as file:
        derived.save_as(file, enforce_file_format=True)
        # By hand, as pydicom would want all the frames at once.
        if syntax.is_compressed:
            file.write(_pixel_data_head(b"OB", _UNDEFINED_LENGTH) + itemize_fragment(b""))  # no table of offsets
            for frame in frames:
                packed = _compressed(frame, derived)
                file.write(itemize_fragment(packed + bytes(len(packed) % 2)))
            file.write(_END_OF_ITEMS)
        else:
            file.write(_pixel_data_head(b"OB" if layout.bits == 8 else b"OW", length + length % 2))
            file.writelines(frame.tobytes() for frame in frames)
            file.write(bytes(length % 2))


def _compressed(frame: Pixels, header: Dataset) -> bytes:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGLSLossless:
        return jpeg_ls.encode_frame(frame)
    options = {**as_pixel_options(header), "number_of_frames": 1}
    return get_encoder(syntax).encode(frame, **options)


def _pixel_data_head(vr: bytes, length: int) -> bytes:
    return struct.pack("<HH2s2xI", *PIXEL_DATA_TAG, vr, length)


def _describe_pixels(derived: Dataset, layout: Layout) -> None:
    was = derived.PhotometricInterpretation
    derived.Rows, derived.Columns = layout.height, layout.width
    derived.SamplesPerPixel = layout.channels
    derived.PhotometricInterpretation = "RGB" if layout.channels == 3 else "MONOCHROME2"
    derived.BitsStored = 8 if was == "PALETTE COLOR" else min(derived.BitsStored, layout.bits)
    derived.BitsAllocated = layout.bits
    derived.HighBit = derived.BitsStored - 1
    derived.PixelRepresentation = 0
    if layout.channels == 3:
        derived.PlanarConfiguration = 0
    if was == "PALETTE COLOR":
        for region in derived.get("SequenceOfUltrasoundRegions", []):
            for tag in [tag for tag in region.keys() if keyword_for_tag(tag).startswith(_PALETTE_MEANINGS)]:  # noqa: SIM118
                del region[tag]
    if was in ("MONOCHROME1", "PALETTE COLOR"):  # whose stored values meant something else
        for keyword in _DISPLAY_SETTINGS:
            derived.pop(keyword, None)
        if "PresentationLUTShape" in derived:
            derived.PresentationLUTShape = "IDENTITY"


def _code(value: str, meaning: str) -> list[Dataset]:
    code = Dataset()
    code.CodeValue = value
    code.CodingSchemeDesignator = "DCM"
    code.CodeMeaning = meaning
    return [code]


def _describe_series(derived: Dataset, source: DicomFile, origin: Origin) -> None:
    """All is computed, and nothing drawn, so that other workers and resumed runs arrive at the same series."""
    series = stored_text(derived, "SeriesInstanceUID", 64).decode("latin-1") or _file_digest(source.path)
    derived.add_new("SeriesInstanceUID", "UI", _computed_uid(series, origin.description))
    if not stored_text(derived, "StudyInstanceUID", 64):
        derived.add_new("StudyInstanceUID", "UI", _computed_uid(series, "study"))
    derived.add_new("SeriesNumber", "IS", _series_number(derived, origin.description))
    ending = b" original beside despeckled" if origin.is_comparison else b" despeckled"
    title = stored_text(derived, "SeriesDescription", _LONG_STRING_BYTES - len(ending))
    put(derived, "SeriesDescription", "LO", (title + ending).strip())


def _series_number(header: Dataset, description: str) -> int:
    """The thousands tell the processing, and the last three digits are the source's: series 7 might become 42007."""
    text = stored_text(header, "SeriesNumber", 12).strip()
    was = int(text) if text.isdigit() else 0
    thousands = 1 + zlib.crc32(description.encode(errors="replace")) % 98
    number = 1000 * thousands + was % 1000
    return number + 1000 if number == was else number


def _describe_derivation(derived: Dataset, source: DicomFile, description: str) -> None:
    header = source.header
    is_cine = (source.frame_count or 1) > 1
    usual_class = uid.UltrasoundMultiFrameImageStorage if is_cine else uid.UltrasoundImageStorage
    derived.SOPClassUID = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or usual_class
    derived.add_new("SOPInstanceUID", "UI", uid.generate_uid(None))
    now = datetime.now()
    derived.add_new("InstanceCreationDate", "DA", now.strftime("%Y%m%d"))
    derived.add_new("InstanceCreationTime", "TM", now.strftime("%H%M%S"))
    further_types = stored_text(derived, "ImageType", 1024).split(b"\\")[2:]
    put(derived, "ImageType", "CS", b"\\".join([b"DERIVED", b"SECONDARY", *further_types]))
    if is_cine and not _complete_timing(derived, source):
        description += f"; no timing in the source, {ASSUMED_FPS:g} frames a second assumed"
    ours = description.encode("ascii", "replace")[: _SHORT_TEXT_BYTES - 2]
    earlier = stored_text(derived, "DerivationDescription", _SHORT_TEXT_BYTES - 2 - len(ours))
    put(derived, "DerivationDescription", "ST", b"; ".join(filter(None, [earlier, ours])))
    derived.DerivationCodeSequence = [*derived.get("DerivationCodeSequence", []), *_code("113087", "Smoothing")]
    derived.pop("SourceImageSequence", None)
    if source_instance := header.get("SOPInstanceUID") or header.file_meta.get("MediaStorageSOPInstanceUID"):
        reference = Dataset()
        reference.ReferencedSOPClassUID = derived.SOPClassUID
        reference.ReferencedSOPInstanceUID = source_instance
        reference.PurposeOfReferenceCodeSequence = _code("121322", "Source image for image processing operation")
        derived.SourceImageSequence = [reference]
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in _LOSSY_SYNTAXES or (syntax in _MAYBE_LOSSY_SYNTAXES and not header.get("LossyImageCompression")):
        derived.LossyImageCompression = "01"


def _describe_excerpt(derived: Dataset, frames: range) -> None:
    derived.add_new("NumberOfFrames", "IS", len(frames))
    for keyword in _FRAME_NUMBERS:
        derived.pop(keyword, None)
    for tag in list(derived.keys()):
        keyword = keyword_for_tag(tag)
        if keyword in _FOR_EACH_FRAME and derived[tag].value:
            element = derived[tag]
            element.value = list(element.value)[frames.start : frames.stop]
            if keyword == "FrameTimeVector":
                element.value = [0, *np.atleast_1d(element.value)[1:].tolist()]
    for reference in derived.get("SourceImageSequence", []):
        reference.ReferencedFrameNumber = [index + 1 for index in frames]


def _computed_uid(*parts: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _complete_timing(derived: Dataset, source: DicomFile) -> bool:
    """Sound timing stays as it was written. False if a rate had to be assumed."""
    stepped_by = [keyword for keyword in source.stepped_by if keyword and keyword in derived]
    is_stepped_otherwise = any(keyword not in ("FrameTime", "FrameTimeVector") for keyword in stepped_by)
    if is_stepped_otherwise or "SharedFunctionalGroupsSequence" in derived:
        return True
    kept, other = ("FrameTimeVector", "FrameTime") if source.times_s else ("FrameTime", "FrameTimeVector")
    if stepped_by != [kept]:
        derived.pop(other, None)
        derived.add_new("FrameIncrementPointer", "AT", Tag(kept))
    values = stored_text(derived, kept, 2**32).decode("latin-1").split("\\")
    is_sound = all(each.strip() and is_valid_ds(each) for each in values) and any(map(float, values))
    if not is_sound:
        steps_ms = np.diff(source.times_s, prepend=0) * 1000 if source.times_s else [1000 / (source.fps or ASSUMED_FPS)]
        derived.add_new(kept, "DS", [f"{step_ms:.10g}" for step_ms in steps_ms])
    return bool(source.fps)
