"""Writes sequences and volumes as .mha and .nrrd, with the tracking of the source."""

import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from .contract import Origin, Picture
from .meanings import Numbers
from .numeric import Placement, frames_to_store, placement_to_store
from .plus import PlusFile, transposed
from .plus_header import NRRD_NAMES, PROVENANCE_FIELD, TYPE_NAMES, Header

# Header lines that are written anew. All others are kept word for word.
_REPLACED = re.compile(
    r"(DimSize|CompressedData(Size)?|(BinaryData|Element)ByteOrderMSB|ElementType|ElementDataFile) *="
    f"|(type|sizes|encoding|endian):|{PROVENANCE_FIELD}"
)
_WINDOW_BITS = {".mha": zlib.MAX_WBITS, ".nrrd": zlib.MAX_WBITS | 16}  # which ask zlib for its own format, or gzip's


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording if isinstance(origin.recording, PlusFile) else None
    # A whole file, written as its own kind, keeps its header and the order of its axes. Plus's RF is turned upright.
    template = source if source and source.suffix == suffix and not origin.frames and not source.rf else None
    compressed = source.header.block.encoding == "zlib" if source else True
    frames = frames_to_store(pictures, origin)
    first, sample = next(frames)
    stored = np.dtype("<f4") if sample.dtype == np.float16 else sample.dtype.newbyteorder("<")
    times_s: list[float] = []
    scanner_times_s: list[float] = []

    def frames_as_bytes() -> Iterator[bytes]:
        for picture, numbers in chain([(first, sample)], frames):
            times_s.append(picture.time_s)
            if picture.source_time_s is not None:
                scanner_times_s.append(picture.source_time_s)
            yield numbers.astype(stored, copy=False).tobytes()

    chunks = frames_as_bytes()
    if template and template.header.block.interleaves_frames:
        together = stored.itemsize * template.header.block.size("c")
        chunks = transposed(chunks, template.frame_count or 1, sample.nbytes // together, together, path.parent)
    if compressed:
        chunks = _deflated(chunks, suffix)

    # The header comes first and needs totals, so the pixels wait in another file.
    with tempfile.TemporaryFile(dir=path.parent) as block, path.open("wb") as file:
        block.writelines(chunks)
        if template:
            lines, sizes = _kept_header(template.header, sample)
        else:
            stamps_s = _timestamps(times_s, scanner_times_s)
            lines, sizes = _new_header(suffix, sample, placement_to_store(first, origin), origin, stamps_s)
        description = origin.description.encode("ascii", "replace").decode().replace("\n", " ")
        mha_names, nrrd_names = TYPE_NAMES[f"{stored.kind}{stored.itemsize}"]
        if suffix == ".nrrd":
            lines += [f"type: {nrrd_names[0]}", *_nrrd_ending(description, sizes, compressed)]
        else:
            lines += [f"ElementType = {mha_names[0]}", *_mha_ending(description, sizes, compressed, block.tell())]
        file.write("".join(f"{line}\n" for line in lines).encode("latin-1"))
        block.seek(0)
        shutil.copyfileobj(block, file)


def _deflated(chunks: Iterator[bytes], suffix: str) -> Iterator[bytes]:
    deflater = zlib.compressobj(1, wbits=_WINDOW_BITS[suffix])
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def _kept_header(header: Header, frame: Numbers) -> tuple[list[str], list[int]]:
    """Its lines, without the ending, and the sizes of its axes."""
    lines = [line for line in header.lines if not _REPLACED.match(line)]
    new_sizes = {"x": frame.shape[1], "y": frame.shape[0]}  # a comparison is twice as wide
    block = header.block
    return lines, [new_sizes.get(role, size) for role, size in zip(block.roles, block.sizes, strict=True)]


def _new_header(
    suffix: str, frame: Numbers, placement: Placement, origin: Origin, times_s: list[float]
) -> tuple[list[str], list[int]]:
    """Its lines, without the ending, and the sizes of its axes."""
    is_volume = origin.recording.is_volume
    is_colour = frame.ndim == 3
    sizes = [frame.shape[1], frame.shape[0], len(times_s)]
    fields = _tracking_fields(origin, times_s)

    if suffix == ".mha":
        lines = [
            "ObjectType = Image",
            "NDims = 3",
            "BinaryData = True",
            f"ElementNumberOfChannels = {3 if is_colour else 1}",
            f"ElementSpacing = {_listed(placement.steps)}",
            f"TransformMatrix = {_listed(placement.directions.T.flat)}",
            f"Offset = {_listed(placement.origin)}",
        ]
        return lines + [f"{key} = {value}" for key, value in fields.items()], sizes

    kinds = ["domain", "domain", "domain" if is_volume else "list"]
    if is_colour:  # in .nrrd, colour is an axis of its own
        kinds.insert(0, "vector")
        sizes.insert(0, 3)
    lines = ["NRRD0004", f"dimension: {len(kinds)}", f"kinds: {' '.join(kinds)}"]
    if is_volume:
        steps = [f"({_listed(step, ',')})" for step in (placement.directions * placement.steps).T]
        lines.append("space: left-posterior-superior")
        lines.append(f"space directions: {' '.join(['none', *steps] if is_colour else steps)}")
        lines.append(f"space origin: ({_listed(placement.origin, ',')})")
    elif list(placement.steps) != [1, 1, 1]:
        lines.append(f"spacings: {_listed([np.nan, *placement.steps] if is_colour else placement.steps)}")
    return lines + [f"{NRRD_NAMES.get(key, key)}:={value}" for key, value in fields.items()], sizes


def _timestamps(times_s: list[float], scanner_times_s: list[float]) -> list[float]:
    """The scanner's own, which a tracker's can be matched to, unless a frame has none or that clock was set back."""
    is_rising = all(earlier < later for earlier, later in pairwise(scanner_times_s))
    return scanner_times_s if len(scanner_times_s) == len(times_s) and is_rising else times_s


def _listed(numbers: Iterable[float], separator: str = " ") -> str:
    return separator.join(f"{number:.9g}" for number in numbers)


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
    if source.rf:
        fields["UltrasoundImageOrientation"] = source.rf.upright_orientation
    if source.holds_echoes and "UltrasoundImageType" in fields:
        fields["UltrasoundImageType"] = "BRIGHTNESS"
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
