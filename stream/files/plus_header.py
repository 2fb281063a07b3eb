"""The text header of .mha and .nrrd files, as Plus, Slicer and ITK write it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import nrrd
import numpy as np

from .numeric import RAS_TO_LPS, Placement

PROVENANCE_FIELD = "UnspeckleProcessing"
# NumPy's code for each type, with its names in .mha and in .nrrd. The first of each is the one to write.
TYPE_NAMES = {
    "u1": (["MET_UCHAR"], ["uint8", "uint8_t", "uchar", "unsigned char"]),
    "i1": (["MET_CHAR"], ["int8", "int8_t", "signed char"]),
    "u2": (["MET_USHORT"], ["uint16", "uint16_t", "ushort", "unsigned short", "unsigned short int"]),
    "i2": (["MET_SHORT"], ["int16", "int16_t", "short", "short int", "signed short", "signed short int"]),
    "u4": (["MET_UINT", "MET_ULONG"], ["uint32", "uint32_t", "uint", "unsigned int"]),
    "i4": (["MET_INT", "MET_LONG"], ["int32", "int32_t", "int", "signed int"]),
    "u8": (["MET_ULONG_LONG"], ["uint64", "uint64_t", "ulonglong", "unsigned long long", "unsigned long long int"]),
    "i8": (["MET_LONG_LONG"], ["int64", "int64_t", "longlong", "long long", "long long int", "signed long long"]),
    "f4": (["MET_FLOAT"], ["float"]),
    "f8": (["MET_DOUBLE"], ["double"]),
}
_TYPES = {name: np.dtype(code) for code, (in_mha, in_nrrd) in TYPE_NAMES.items() for name in (*in_mha, *in_nrrd)}
_SPACES_TO_LPS = {
    **dict.fromkeys(("right-anterior-superior", "RAS"), RAS_TO_LPS),
    **dict.fromkeys(("left-anterior-superior", "LAS"), np.diag([1.0, -1.0, 1.0])),
}
# Plus has other names for these in .nrrd.
NRRD_NAMES = {
    "UltrasoundImageOrientation": "ultrasound image orientation",
    "UltrasoundImageType": "ultrasound image type",
}
_LONGEST_LINE_BYTES = 1 << 24  # Slicer puts all the times in one


@dataclass(frozen=True)
class Block:
    """How the pixels are stored."""

    sizes: list[int]  # as the header has them, the fastest axis first
    roles: str  # a letter for each: c for channels, x, y and z for space, and t for the list of frames
    channels: int
    dtype: np.dtype[Any] | None  # None if it is no type of number
    big_endian: bool
    encoding: str  # "raw", "zlib", or the name of one that is not read
    attached: bool
    placement: Placement

    def size(self, role: str) -> int:
        return self.sizes[self.roles.index(role)] if role in self.roles else 1

    @property
    def interleaves_frames(self) -> bool:
        """As in Slicer's sequences: each pixel's values in all frames lie together."""
        return 0 <= self.roles.find("t") < self.roles.index("x")


@dataclass(frozen=True)
class Header:
    lines: list[str]
    suffix: str
    fields: dict[str, str]  # under their names in .mha
    block: Block

    def times_s(self, frames: int) -> list[float]:
        """Empty if it states none."""
        listed = self.fields.get(f"axis {self.block.roles.find('t')} index values", "").split()
        try:
            times = listed or [self.fields[f"Seq_Frame{index:04d}_Timestamp"] for index in range(frames)]
            return [float(each) for each in times] if len(times) == frames else []
        except (KeyError, ValueError):
            return []


def read_header(file: BinaryIO) -> Header:
    """Raises KeyError, ValueError or NRRDError for one that is incomplete."""
    lines = []
    # Latin-1 brings any bytes back unchanged.
    while line := file.readline(_LONGEST_LINE_BYTES).decode("latin-1").rstrip("\r\n"):
        lines.append(line)
        if line.startswith("ElementDataFile"):
            break
    is_nrrd = lines[0].startswith("NRRD")
    fields = _fields(lines, separator=":=?" if is_nrrd else "=")
    block = _nrrd_block(nrrd.read_header(lines)) if is_nrrd else _mha_block(fields)
    if len(block.roles) != len(block.sizes) or "y" not in block.roles:
        raise ValueError("its axes do not make a picture")
    return Header(lines, ".nrrd" if is_nrrd else ".mha", fields, block)


def _fields(lines: list[str], separator: str) -> dict[str, str]:
    usual_names = {name: usual for usual, name in NRRD_NAMES.items()}
    fields = {}
    for line in lines:
        name, *value = re.split(separator, line, maxsplit=1)
        if value:
            fields[usual_names.get(name, name.strip())] = value[0].strip()
    return fields


def _roles(kinds: list[str], sizes: list[int]) -> str:
    """The letters of `Block.roles`. The first axis holds channels if it is short, or if another lists the frames."""
    roles = ""
    space = iter("xyzt")
    for index, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        has_later_list = bool({"list", "time"} & {*kinds[index + 1 :]})
        if kind in ("domain", "space", "???", "none"):
            roles += next(space, "")
        elif index == 0 and (has_later_list or (kind not in ("list", "time") and size <= 4)):
            roles += "c"
        else:
            roles += "t"
    return roles


def _placement(steps: Sequence[float], directions: Sequence[Sequence[float]], origin: Sequence[float]) -> Placement:
    """From what a header states of one to three axes. A direction may have any length."""
    columns = np.eye(3)
    for axis, direction in enumerate(directions[:3]):
        if 0 < (length := np.linalg.norm(direction[:3])) < np.inf:
            columns[:, axis] = np.divide([*direction, 0, 0][:3], length)
    usable_steps = [abs(float(step)) if 0 < abs(step) < np.inf else 1.0 for step in steps]
    return Placement([*usable_steps, 1, 1, 1][:3], columns, np.nan_to_num([*origin, 0, 0, 0][:3]))


def _mha_block(fields: dict[str, str]) -> Block:
    def flag(name: str) -> bool:
        return fields.get(name, "").lower() == "true"

    def numbers(*synonyms: str) -> list[float]:
        return [float(each) for each in next((fields[name] for name in synonyms if name in fields), "").split()]

    sizes = [int(size) for size in fields["DimSize"].split()]
    channels = int(fields.get("ElementNumberOfChannels", 1))
    kinds = fields.get("Kinds", "").split()
    roles = _roles(kinds if len(kinds) == len(sizes) else ["domain"] * len(sizes), sizes)
    steps = numbers("ElementSpacing")
    if "c" in roles and len(steps) == len(sizes):
        del steps[0]  # the channels' axis has one too
    matrix = numbers("TransformMatrix", "Rotation", "Orientation")
    side = math.isqrt(len(matrix))
    directions = [matrix[axis * side : (axis + 1) * side] for axis in range(side)]
    encoding = "zlib" if flag("CompressedData") else "raw"
    return Block(
        sizes,
        roles,
        channels=sizes[0] if "c" in roles else channels,
        dtype=_TYPES.get(fields["ElementType"]),
        big_endian=flag("BinaryDataByteOrderMSB") or flag("ElementByteOrderMSB"),
        encoding="text" if fields.get("BinaryData", "").lower() == "false" else encoding,
        attached=fields["ElementDataFile"] == "LOCAL",
        placement=_placement(steps, directions, numbers("Offset", "Position", "Origin")),
    )


def _nrrd_block(header: nrrd.NRRDHeader) -> Block:
    def of_space(values: Sequence[Any]) -> list[Any]:
        return [value for value, role in zip(values, roles, strict=False) if role in "xyz" and value is not None]

    sizes = [int(size) for size in header["sizes"]]
    usual_kinds = ["vector", "domain", "domain", "domain"] if len(sizes) == 4 else ["domain"] * min(len(sizes), 3)
    roles = _roles(header.get("kinds") or usual_kinds, sizes)
    directions = of_space(header.get("space directions", []))
    steps = of_space(header.get("spacings", [])) or [float(np.linalg.norm(each)) for each in directions]
    placement = _placement(steps, directions, header.get("space origin", []))
    to_lps = _SPACES_TO_LPS.get(header.get("space", ""), np.eye(3))
    return Block(
        sizes,
        roles,
        channels=sizes[0] if "c" in roles else 1,
        dtype=_TYPES.get(header["type"]),
        big_endian=header.get("endian") == "big",
        encoding="zlib" if header["encoding"] in ("gzip", "gz") else header["encoding"],
        attached="data file" not in header and "datafile" not in header,
        placement=Placement(placement.steps, to_lps @ placement.directions, to_lps @ placement.origin),
    )
