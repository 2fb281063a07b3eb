"""A DICOM file's data set as the network carries it: in pieces, and without the file's own header."""

from collections.abc import Generator
from itertools import chain
from pathlib import Path

import pydicom
from pydicom import uid
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset, read_preamble
from pydicom.filewriter import write_dataset

from ...engines.pixels.arrays import Layout
from .dicom import DicomFile
from .dicom_copy import copied
from .dicom_encoding import describe_pixels, pixel_data

_CHUNK_BYTES = 1 << 20
_FILE_HEADER_GROUP = 0x0002


def as_stored(path: Path) -> Generator[bytes]:
    with path.open("rb") as file:
        read_preamble(file, force=True)
        read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != _FILE_HEADER_GROUP)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def uncompressed(scan: DicomFile, syntax: uid.UID) -> Generator[bytes]:
    """The same object, in explicit or implicit little endian. As in a derived one, private tags are left out."""
    frames = (picture.pixels for picture in scan.pictures())
    first = next(frames)
    header = copied(pydicom.dcmread(scan.path, stop_before_pixels=True, force=True), syntax.is_implicit_VR)
    describe_pixels(header, scan, Layout.of(first), syntax)
    encoded = DicomBytesIO()
    encoded.is_implicit_VR = syntax.is_implicit_VR
    encoded.is_little_endian = True
    write_dataset(encoded, header)
    yield encoded.getvalue()
    yield from pixel_data(chain([first], frames), header, syntax)
