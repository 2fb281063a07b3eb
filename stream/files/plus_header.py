"""The text header of .mha and .nrrd files, as Plus, Slicer and ITK write it."""

import re
from dataclasses import dataclass
from typing import BinaryIO

import nrrd
import numpy as np

from ..spacing import Spacing, stated_size
from .contract import aspect_of

PROVENANCE_FIELD = "UnspeckleProcessing"
BITS = {"MET_UCHAR": 8, "MET_USHORT": 16}
BITS |= dict.fromkeys(("uchar", "unsigned char", "uint8", "uint8_t"), 8)
BITS |= dict.fromkeys(("ushort", "unsigned short", "unsigned short int", "uint16", "uint16_t"), 16)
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
    kind: str
    big_endian: bool
    compressed: bool
    attached: bool
    spacings: list[float]  # of the axes in space

    def size(self, role: str) -> int:
        return self.sizes[self.roles.index(role)] if role in self.roles else 1

    @property
    def pixel_aspect(self) -> float:
        return aspect_of(*self.spacings[:2]) if len(self.spacings) > 1 else 1.0

    @property
    def spacing(self) -> Spacing:
        return Spacing(stated_size(*self.spacings[:2]) if len(self.spacings) > 1 else None)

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


def _mha_block(fields: dict[str, str]) -> Block:
    def flag(name: str) -> bool:
        return fields.get(name, "").lower() == "true"

    sizes = [int(size) for size in fields["DimSize"].split()]
    channels = int(fields.get("ElementNumberOfChannels", 1))
    kinds = fields.get("Kinds", "").split()
    roles = _roles(kinds if len(kinds) == len(sizes) else ["domain"] * len(sizes), sizes)
    spacings = [float(each) for each in fields.get("ElementSpacing", "").split()]
    if "c" in roles and len(spacings) == len(sizes):
        del spacings[0]  # the channels' axis has one too
    return Block(
        sizes,
        roles,
        channels=sizes[0] if "c" in roles else channels,
        kind=fields["ElementType"],
        big_endian=flag("BinaryDataByteOrderMSB") or flag("ElementByteOrderMSB"),
        compressed=flag("CompressedData"),
        attached=fields["ElementDataFile"] == "LOCAL",
        spacings=spacings,
    )


def _nrrd_block(header: nrrd.NRRDHeader) -> Block:
    sizes = [int(size) for size in header["sizes"]]
    usual_kinds = ["vector", "domain", "domain", "domain"] if len(sizes) == 4 else ["domain"] * min(len(sizes), 3)
    roles = _roles(header.get("kinds") or usual_kinds, sizes)
    if header["encoding"] not in ("raw", "gzip", "gz"):
        raise ValueError(f"its encoding is {header['encoding']}, not raw or gzip")
    steps = header.get("spacings", header.get("space directions", []))
    spacings = [
        float(np.linalg.norm(step))
        for step, role in zip(steps, roles, strict=False)
        if role in "xyz" and step is not None
    ]
    return Block(
        sizes,
        roles,
        channels=sizes[0] if "c" in roles else 1,
        kind=header["type"],
        big_endian=header.get("endian") == "big",
        compressed=header["encoding"] != "raw",
        attached="data file" not in header and "datafile" not in header,
        spacings=spacings,
    )
