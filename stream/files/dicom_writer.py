"""Writes a despeckled scan as a derived DICOM object, uncompressed."""

import hashlib
import struct
import uuid
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset, uid
from pydicom.tag import Tag

from ...engines.arrays import Layout
from ...engines.errors import UnspeckleError
from .contract import ASSUMED_FPS, Origin, Picture, of_one_layout
from .dicom import DicomFile

_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, *uid.MPEGTransferSyntaxes)
_MAYBE_LOSSY_SYNTAXES = (uid.JPEG2000, uid.JPEGLSNearLossless, uid.HTJ2K)
_WORD_BYTES = {"OW": 2, "OF": 4, "OL": 4, "OD": 8, "OV": 8}
# What describes the old pixels, or vouches for them.
_STALE = (
    "IconImageSequence",
    "SmallestImagePixelValue",
    "LargestImagePixelValue",
    "SmallestPixelValueInSeries",
    "LargestPixelValueInSeries",
    "ExtendedOffsetTable",
    "EncapsulatedPixelDataValueTotalLength",
    "PlanarConfiguration",
    "DigitalSignaturesSequence",
    "MACParametersSequence",
    "LengthToEnd",
)
_PALETTE_MEANINGS = ("PixelComponent", "TableOf", "NumberOfTable", "PixelValueMapping")  # in a region's calibration


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording
    if not isinstance(source, DicomFile):
        raise UnspeckleError(
            f"{source.path} is not DICOM, so a .dcm would have no patient or study; write another kind"
        )
    first = next(pictures)
    layout = Layout.of(first.pixels)
    length = layout.nbytes * (source.frame_count or 1)
    if length >= 2**32 - 2:
        raise UnspeckleError(f"{source.path} would be over DICOM's limit of 4 GB uncompressed; write it as .mkv")
    derived = _copied(source.header, source.header.original_encoding[1] is False)
    _describe_pixels(derived, layout)
    _describe_derivation(derived, source, origin.description)
    _complete_timing(derived, source)
    derived.file_meta = FileMetaDataset()
    derived.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    with path.open("wb") as file:
        derived.save_as(file, enforce_file_format=True)
        # By hand, as pydicom would want all the frames at once.
        kind = b"OB" if layout.bits == 8 else b"OW"
        file.write(struct.pack("<HH2s2xI", 0x7FE0, 0x0010, kind, length + length % 2))
        for picture in of_one_layout(chain([first], pictures), source.path):
            file.write(np.minimum(picture.pixels, (1 << derived.BitsStored) - 1).tobytes())
        file.write(bytes(length % 2))


def _copied(source: Dataset, big_endian: bool) -> Dataset:
    """Without private tags, which can hold the unfiltered data."""
    copy = Dataset()
    for tag in sorted(source.keys()):
        if tag.is_private or tag.element == 0 or tag.group < 8:
            continue
        element = source[tag]
        if element.keyword.startswith(_STALE) or "PaletteColorLookupTable" in element.keyword:
            continue
        value = element.value
        if element.VR == "SQ":
            value = [_copied(item, big_endian) for item in value]
        elif big_endian and value and (size := _WORD_BYTES.get(element.VR)):
            value = np.frombuffer(value, f"u{size}").byteswap().tobytes()
        copy.add(DataElement(tag, element.VR, value, already_converted=element.VR != "SQ"))
    return copy


def _describe_pixels(derived: Dataset, layout: Layout) -> None:
    was = derived.PhotometricInterpretation
    derived.Rows, derived.Columns, derived.SamplesPerPixel = layout.height, layout.width, layout.channels
    derived.PhotometricInterpretation = "RGB" if layout.channels == 3 else "MONOCHROME2"
    derived.BitsStored = 8 if was == "PALETTE COLOR" else min(derived.BitsStored, layout.bits)
    derived.BitsAllocated, derived.HighBit, derived.PixelRepresentation = layout.bits, derived.BitsStored - 1, 0
    if layout.channels == 3:
        derived.PlanarConfiguration = 0
    if was == "PALETTE COLOR":
        for region in derived.get("SequenceOfUltrasoundRegions", []):
            for element in [element for element in region if element.keyword.startswith(_PALETTE_MEANINGS)]:
                del region[element.tag]
    if was in ("MONOCHROME1", "PALETTE COLOR"):  # whose stored values meant something else
        for keyword in (
            "WindowCenter",
            "WindowWidth",
            "WindowCenterWidthExplanation",
            "VOILUTSequence",
            "PixelPaddingValue",
        ):
            derived.pop(keyword, None)
        if "PresentationLUTShape" in derived:
            derived.PresentationLUTShape = "IDENTITY"


def _code(value: str, meaning: str) -> list[Dataset]:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "DCM", meaning
    return [code]


def _describe_derivation(derived: Dataset, source: DicomFile, description: str) -> None:
    header, is_cine = source.header, (source.frame_count or 1) > 1
    usual_class = uid.UltrasoundMultiFrameImageStorage if is_cine else uid.UltrasoundImageStorage
    derived.SOPClassUID = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or usual_class
    derived.SOPInstanceUID = uid.generate_uid(None)
    # Computed, not drawn, so that other workers and resumed runs arrive at the same series.
    series = str(header.get("SeriesInstanceUID") or _file_digest(source.path))
    derived.SeriesInstanceUID = _computed_uid(series, description)
    derived.StudyInstanceUID = header.get("StudyInstanceUID") or _computed_uid(series, "study")
    title = str(header.get("SeriesDescription") or "").encode()[:53].decode(errors="ignore")  # 64 bytes in all
    derived.SeriesDescription = f"{title} despeckled".strip()
    derived.InstanceCreationDate, derived.InstanceCreationTime = datetime.now().strftime("%Y%m%d %H%M%S").split()
    derived.ImageType = ["DERIVED", "SECONDARY", *np.atleast_1d(header.get("ImageType") or []).tolist()[2:]]
    earlier = str(header.get("DerivationDescription") or "")[:500]
    derived.DerivationDescription = "; ".join(filter(None, [earlier, description.encode("ascii", "replace").decode()]))
    derived.DerivationCodeSequence = [*derived.get("DerivationCodeSequence", []), *_code("113087", "Smoothing")]
    derived.pop("SourceImageSequence", None)
    if source_instance := header.get("SOPInstanceUID") or header.file_meta.get("MediaStorageSOPInstanceUID"):
        reference = Dataset()
        reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = derived.SOPClassUID, source_instance
        reference.PurposeOfReferenceCodeSequence = _code("121322", "Source image for image processing operation")
        derived.SourceImageSequence = [reference]
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in _LOSSY_SYNTAXES or (syntax in _MAYBE_LOSSY_SYNTAXES and not header.get("LossyImageCompression")):
        derived.LossyImageCompression = "01"


def _computed_uid(*parts: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _complete_timing(derived: Dataset, source: DicomFile) -> None:
    if source.frame_count == 1 or "SharedFunctionalGroupsSequence" in derived:
        return
    kept, dropped = ("FrameTimeVector", "FrameTime") if source.times_s else ("FrameTime", "FrameTimeVector")
    derived.pop(dropped, None)
    derived.FrameIncrementPointer = Tag(kept)
    steps_ms = np.diff(source.times_s, prepend=0) * 1000 if source.times_s else [1000 / (source.fps or ASSUMED_FPS)]
    derived.add_new(kept, "DS", [f"{step_ms:.10g}" for step_ms in steps_ms])
    if not source.fps:
        derived.DerivationDescription += f"; no timing in the source, {ASSUMED_FPS:g} frames a second assumed"
