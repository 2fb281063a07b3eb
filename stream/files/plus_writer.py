"""Writes sequences and volumes as .mha and .nrrd, with the tracking of the source."""

import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ...engines.pixels.arrays import Layout
from .contract import Origin, Picture, of_one_layout
from .plus import PlusFile, transposed
from .plus_header import NRRD_NAMES, PROVENANCE_FIELD, Header

# Header lines that are written anew. All others are kept word for word.
_REPLACED = re.compile(
    r"(DimSize|CompressedData(Size)?|(BinaryData|Element)ByteOrderMSB|ElementDataFile) *=|(sizes|encoding|endian):"
    f"|{PROVENANCE_FIELD}"
)
_WINDOW_BITS = {".mha": zlib.MAX_WBITS, ".nrrd": zlib.MAX_WBITS | 16}  # which ask zlib for its own format, or gzip's


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording if isinstance(origin.recording, PlusFile) else None
    # A whole file, written as its own kind, keeps its header and the order of its axes.
    template = source if source and source.suffix == suffix and not origin.frames else None
    compressed = source.header.block.compressed if source else True
    first = next(pictures)
    layout = Layout.of(first.pixels)
    times_s: list[float] = []

    def frames() -> Iterator[bytes]:
        for picture in of_one_layout(chain([first], pictures), origin.recording.path):
            times_s.append(picture.time_s)
            yield picture.pixels.tobytes()

    chunks = frames()
    if template and template.header.block.interleaves_frames:
        together = template.interleaved_bytes
        chunks = transposed(chunks, template.frame_count or 1, layout.nbytes // together, together, path.parent)
    if compressed:
        chunks = _deflated(chunks, suffix)

    # The header comes first and needs totals, so the pixels wait in another file.
    with tempfile.TemporaryFile(dir=path.parent) as block, path.open("wb") as file:
        block.writelines(chunks)
        if template:
            lines, sizes = _kept_header(template.header, layout)
        else:
            lines, sizes = _new_header(suffix, first, origin, times_s)
        description = origin.description.encode("ascii", "replace").decode().replace("\n", " ")
        if suffix == ".nrrd":
            lines += _nrrd_ending(description, sizes, compressed)
        else:
            lines += _mha_ending(description, sizes, compressed, block.tell())
        file.write("".join(f"{line}\n" for line in lines).encode("latin-1"))
        block.seek(0)
        shutil.copyfileobj(block, file)


def _deflated(chunks: Iterator[bytes], suffix: str) -> Iterator[bytes]:
    deflater = zlib.compressobj(1, wbits=_WINDOW_BITS[suffix])
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def _kept_header(header: Header, layout: Layout) -> tuple[list[str], list[int]]:
    """Its lines, without the ending, and the sizes of its axes."""
    lines = [line for line in header.lines if not _REPLACED.match(line)]
    new_sizes = {"x": layout.width, "y": layout.height}  # a comparison is twice as wide
    block = header.block
    return lines, [new_sizes.get(role, size) for role, size in zip(block.roles, block.sizes, strict=True)]


def _new_header(suffix: str, first: Picture, origin: Origin, times_s: list[float]) -> tuple[list[str], list[int]]:
    """Its lines, without the ending, and the sizes of its axes."""
    source = origin.recording
    layout = Layout.of(first.pixels)
    sizes = [layout.width, layout.height, len(times_s)]
    fields = _tracking_fields(origin, times_s)
    spacings = [*(first.spacing.pixel_mm or (first.pixel_aspect, 1)), 1]
    if isinstance(source, PlusFile):
        spacings = [*source.header.block.spacings, 1, 1, 1][:3]
    steps = [f"{each:.9g}" for each in spacings]

    if suffix == ".mha":
        lines = [
            "ObjectType = Image",
            "NDims = 3",
            "BinaryData = True",
            f"ElementNumberOfChannels = {layout.channels}",
            f"ElementType = {'MET_UCHAR' if layout.bits == 8 else 'MET_USHORT'}",
            f"ElementSpacing = {' '.join(steps)}",
        ]
        return lines + [f"{key} = {value}" for key, value in fields.items()], sizes

    kinds = ["domain", "domain", "domain" if source.is_volume else "list"]
    if layout.channels == 3:  # in .nrrd, colour is an axis of its own
        kinds.insert(0, "vector")
        sizes.insert(0, 3)
        steps.insert(0, "nan")
    lines = ["NRRD0004", f"type: uint{layout.bits}", f"dimension: {len(kinds)}", f"kinds: {' '.join(kinds)}"]
    if spacings != [1, 1, 1]:
        lines.append(f"spacings: {' '.join(steps)}")
    return lines + [f"{NRRD_NAMES.get(key, key)}:={value}" for key, value in fields.items()], sizes


def _tracking_fields(origin: Origin, times_s: list[float]) -> dict[str, str]:
    """Each frame's time, and what a Plus source says of the frames that are written, numbered from 0."""
    source = origin.recording
    fields = {}
    if not source.is_volume:
        fields = {f"Seq_Frame{index:04d}_Timestamp": f"{time_s:.6f}" for index, time_s in enumerate(times_s)}
        fields["UltrasoundImageOrientation"] = "MF"
    if not isinstance(source, PlusFile):
        return fields
    skipped = origin.frames.start if origin.frames else 0
    for key, text in source.header.fields.items():
        if key.startswith("Ultrasound"):
            fields[key] = text
        elif of_a_frame := re.fullmatch(r"Seq_Frame(?P<index>\d+)_(?P<name>.*)", key):
            index = int(of_a_frame["index"]) - skipped
            if 0 <= index < len(times_s):
                fields[f"Seq_Frame{index:04d}_{of_a_frame['name']}"] = text
    return fields


def _nrrd_ending(description: str, sizes: list[int], compressed: bool) -> list[str]:
    return [
        f"{PROVENANCE_FIELD}:={description}",
        f"sizes: {' '.join(map(str, sizes))}",
        "endian: little",
        f"encoding: {'gzip' if compressed else 'raw'}",
        "",
    ]


def _mha_ending(description: str, sizes: list[int], compressed: bool, block_bytes: int) -> list[str]:
    lines = [
        f"{PROVENANCE_FIELD} = {description}",
        f"DimSize = {' '.join(map(str, sizes))}",
        "BinaryDataByteOrderMSB = False",
        f"CompressedData = {compressed}",
    ]
    if compressed:
        lines.append(f"CompressedDataSize = {block_bytes}")
    return [*lines, "ElementDataFile = LOCAL"]
