"""Writes a despeckled scan as a derived DICOM object, one frame at a time."""

import io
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
from pydicom.tag import Tag
from pydicom.valuerep import is_valid_ds

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout, Pixels
from .contract import ASSUMED_FPS, Origin, Picture, of_one_layout
from .dicom import DicomFile
from .dicom_copy import copied, put, stored_text
from .dicom_encoding import SYNTAXES, TooLargeError, describe_pixels, pixel_data

_FRAME_NUMBERS = ("StartTrim", "StopTrim", "RepresentativeFrameNumber", "FrameNumbersOfInterest", "RWavePointer")
_FOR_EACH_FRAME = ("FrameTimeVector", "SliceLocationVector", "FrameLabelVector", "PerFrameFunctionalGroupsSequence")
_LONG_STRING_BYTES = 64
_SHORT_TEXT_BYTES = 1024


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording
    if not isinstance(source, DicomFile):
        raise UnspeckleError(
            f"{source.path} is not DICOM, so a .dcm would have no patient or study; write another kind"
        )
    first = latest = next(pictures)
    syntax = SYNTAXES[origin.transfer_syntax]
    derived = copied(pydicom.dcmread(source.path, stop_before_pixels=True, force=True))
    describe_pixels(derived, source, Layout.of(first.pixels), syntax)
    _describe_series(derived, source, origin, first)
    _describe_derivation(derived, source, origin.description)
    if origin.frames and (source.frame_count or 1) > 1:
        _describe_excerpt(derived, origin.frames)
    derived.file_meta = FileMetaDataset()
    derived.file_meta.TransferSyntaxUID = syntax

    def frames() -> Iterator[Pixels]:
        nonlocal latest
        for picture in of_one_layout(chain([first], pictures), source.path):
            latest = picture
            yield picture.pixels

    with path.open("wb") as file:

        def write_header() -> None:
            derived.add_new("SOPInstanceUID", "UI", _instance_uid(derived, source, origin, latest))
            header = io.BytesIO()  # as pydicom would reword the error of a full disk
            derived.save_as(header, enforce_file_format=True)
            file.seek(0)
            file.write(header.getvalue())

        write_header()
        try:
            file.writelines(pixel_data(frames(), derived, syntax))
        except TooLargeError as error:
            raise UnspeckleError(f"{source.path}: {error}") from error
        write_header()  # again, now that all the frames are known. Its length stays the same.


def _instance_uid(derived: Dataset, source: DicomFile, origin: Origin, last: Picture) -> str:
    """From all that decides the pixels, and from nothing that changes when the source crosses a network.

    The source's own UID is not enough, as anonymisers and editors give one UID to different pictures.
    """
    identity = f"{source.instance_uid} {derived.SeriesInstanceUID}"
    form = (derived.Rows, derived.Columns, derived.BitsStored, source.is_volume)
    regions = [(*region.box, region.is_tissue) for region in source.hints]
    name = repr((identity, form, regions, last.source_digest.hex(), origin.description))
    # With its first bit set, the number always has 39 digits.
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, name).int | 1 << 127}"


def _code(value: str, meaning: str) -> list[Dataset]:
    code = Dataset()
    code.CodeValue = value
    code.CodingSchemeDesignator = "DCM"
    code.CodeMeaning = meaning
    return [code]


def _describe_series(derived: Dataset, source: DicomFile, origin: Origin, first: Picture) -> None:
    """All is computed, and nothing drawn, so that other workers and resumed runs arrive at the same series."""
    series = stored_text(derived, "SeriesInstanceUID", 64).decode("latin-1")
    if not series:
        series = f"{source.instance_uid} {first.source_digest.hex()}"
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
    is_cine = (source.frame_count or 1) > 1
    usual_class = uid.UltrasoundMultiFrameImageStorage if is_cine else uid.UltrasoundImageStorage
    derived.SOPClassUID = source.class_uid or usual_class
    now = datetime.now()
    derived.add_new("InstanceCreationDate", "DA", now.strftime("%Y%m%d"))
    derived.add_new("InstanceCreationTime", "TM", now.strftime("%H%M%S"))
    further_types = stored_text(derived, "ImageType", 1024).split(b"\\")[2:]
    put(derived, "ImageType", "CS", b"\\".join([b"DERIVED", b"SECONDARY", *further_types]))
    if is_cine and not _complete_timing(derived, source):
        description += f"; no timing in the source, {ASSUMED_FPS:g} frames a second assumed"
    description = description.removeprefix(f"{source.provenance}; ")  # which is kept below, in its own bytes
    ours = description.encode("ascii", "replace")[: _SHORT_TEXT_BYTES - 2]
    earlier = stored_text(derived, "DerivationDescription", _SHORT_TEXT_BYTES - 2 - len(ours))
    put(derived, "DerivationDescription", "ST", b"; ".join(filter(None, [earlier, ours])))
    derived.DerivationCodeSequence = [*derived.get("DerivationCodeSequence", []), *_code("113087", "Smoothing")]
    derived.pop("SourceImageSequence", None)
    if source.instance_uid:
        reference = Dataset()
        reference.ReferencedSOPClassUID = derived.SOPClassUID
        reference.ReferencedSOPInstanceUID = source.instance_uid
        reference.PurposeOfReferenceCodeSequence = _code("121322", "Source image for image processing operation")
        derived.SourceImageSequence = [reference]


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
