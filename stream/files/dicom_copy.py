"""Copies a DICOM header into little endian, with each value's own bytes.

Decoding and encoding again would destroy text that is not in the stated character set, and fail on any bad value.
"""

from contextlib import suppress

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_has_tag, dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag, Tag

_NUMBER_BYTES = {"US": 2, "SS": 2, "OW": 2, "AT": 2, "UL": 4, "SL": 4, "FL": 4, "OF": 4, "OL": 4}
_NUMBER_BYTES |= dict.fromkeys(("FD", "OD", "OV", "SV", "UV"), 8)
_TEXT_VRS = ("AE", "CS", "DS", "IS", "LO", "LT", "PN", "SH", "ST", "UT")
_FIRST_DATA_GROUP = 0x0008
_DELIMITERS = 0xFFFE
_NOT_ASCII = bytes(range(128, 256))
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


def copied(source: Dataset, is_implicit: bool = False) -> Dataset:
    """Without private tags, which can hold the unfiltered data. No value of `source` may have been read yet."""
    copy = Dataset()
    for tag in sorted(source.keys()):
        if not _is_kept(tag):
            continue
        element = source.get_item(tag, keep_deferred=True)
        vr = _vr(tag, element.VR)
        if vr == "SQ":
            with suppress(Exception):  # what cannot be read could hide private tags
                copy.add(DataElement(tag, vr, [copied(item, is_implicit) for item in source[tag].value]))
        elif isinstance(element, RawDataElement):
            put(copy, tag, vr, _little_endian_value(element, vr))
        else:
            copy.add(element)
    # So that pydicom writes the bytes as they are.
    characters = copy.get("SpecificCharacterSet")
    copy.set_original_encoding(is_implicit, True, convert_encodings(characters) if characters else default_encoding)
    return copy


def _is_kept(tag: BaseTag) -> bool:
    keyword = keyword_for_tag(tag)
    is_group_length = tag.element == 0
    is_structure = is_group_length or tag.group < _FIRST_DATA_GROUP or tag.group == _DELIMITERS
    is_stale = keyword.startswith(_STALE) or "PaletteColorLookupTable" in keyword
    return not (tag.is_private or is_structure or is_stale)


def _little_endian_value(element: RawDataElement, vr: str) -> bytes:
    value = element.value or b""
    size = _NUMBER_BYTES.get(vr, 1)
    if element.is_little_endian or len(value) % size:
        return value
    return np.frombuffer(value, f"u{size}").byteswap().tobytes()


def _vr(tag: BaseTag, stated: str | None) -> str:
    known = dictionary_VR(tag) if dictionary_has_tag(tag) else "UN"
    if stated and not (stated == "UN" and known == "SQ"):
        return stated
    return "OW" if "OW" in known else known[:2]  # of several, the one for unsigned pixels


def put(header: Dataset, tag: str | BaseTag, vr: str, value: bytes) -> None:
    """Sets a value's bytes, padded to the even length that DICOM requires."""
    if len(value) % 2:
        value += b" " if vr in _TEXT_VRS else b"\0"
    header[Tag(tag)] = RawDataElement(Tag(tag), vr, len(value), value, 0, False, True)


def stored_text(header: Dataset, keyword: str, most_bytes: int) -> bytes:
    """A copied value, shortened between characters."""
    element = header.get_item(keyword, keep_deferred=True)
    text: bytes = (getattr(element, "value", None) or b"").rstrip(b" \0")
    if len(text) <= most_bytes:
        return text
    return text[:most_bytes].rstrip(_NOT_ASCII)
