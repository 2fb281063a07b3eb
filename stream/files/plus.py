"""Sequences and volumes in .mha and .nrrd: a text header, with any tracking, and then one block of pixels.

The libraries for these formats load the whole block, so it is streamed here.
"""

import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import nrrd
import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout, check_size
from .contract import ASSUMED_FPS, NotAScanError, Origin, Picture, Recording, damaged, of_one_layout, rate_of
from .plus_header import BITS, NRRD_NAMES, read_header

_CHUNK_BYTES, _TRANSPOSED_BYTES = 1 << 16, 64 << 20
_DESCRIPTION = "UnspeckleProcessing"
# Header lines that are written anew. All others are kept word for word.
_REPLACED = re.compile(
    r"(DimSize|CompressedData(Size)?|(BinaryData|Element)ByteOrderMSB|ElementDataFile) *=|(sizes|encoding|endian):"
    f"|{_DESCRIPTION}"
)


class PlusFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self.header = read_header(file)
                self._block_at = file.tell()
        except (KeyError, ValueError, nrrd.NRRDError) as error:
            raise damaged(path, f"its header is incomplete: {error}") from error
        self.suffix, block, fields = self.header.suffix, self.header.block, self.header.fields
        if not block.attached:
            raise UnspeckleError(f"{path} keeps its pixels in another file; save it as one .mha or .nrrd")
        if block.size("z") > 1 and block.size("t") > 1:
            raise UnspeckleError(f"{path} is a sequence of volumes, which unspeckle does not read; save each by itself")
        self.frame_count = block.size("z") * block.size("t")
        is_rf = fields.get("UltrasoundImageType", "").startswith("RF")
        if is_rf or block.kind not in BITS or block.channels not in (1, 3) or self.frame_count < 1:
            raise NotAScanError(f"{path} is not a sequence of 8 or 16 bit B-mode frames", "give one that is")
        check_size(block.size("x"), block.size("y"), path)
        self.layout = Layout(block.size("y"), block.size("x"), block.channels, BITS[block.kind])
        self._times_s = self.header.times_s(self.frame_count)
        self.fps = rate_of(self._times_s)
        self.is_volume = block.size("z") > 1 and not any(key.startswith(("Seq_Frame", "Ultrasound")) for key in fields)

    @property
    def interleaved_bytes(self) -> int:
        """How much of one frame lies together, where frames are interleaved."""
        return self.layout.bits // 8 * self.header.block.size("c")

    def pictures(self) -> Iterator[Picture]:
        block, count, size = self.header.block, self.frame_count or 1, self.layout.nbytes
        stored, index, waiting = self.layout.dtype.newbyteorder(">" if block.big_endian else "<"), 0, bytearray()
        with self.path.open("rb") as file:
            file.seek(self._block_at)
            chunks = _inflated(file) if block.compressed else iter(lambda: file.read(_CHUNK_BYTES), b"")
            if block.interleaves_frames:
                chunks = _transposed(chunks, size // self.interleaved_bytes, count, self.interleaved_bytes, None)
            try:
                for index in range(count):
                    while len(waiting) < size:
                        waiting += next(chunks)
                    pixels = np.frombuffer(waiting[:size], stored).astype(self.layout.dtype)
                    del waiting[:size]
                    time_s = self._times_s[index] - self._times_s[0] if self.fps else index / ASSUMED_FPS
                    yield Picture(pixels.reshape(self.layout.shape), time_s, pixel_aspect=block.pixel_aspect)
                # This also reaches the checksum.
                if len(waiting) + len(next(chunks, b"")) >= self.layout.width:
                    raise damaged(self.path, "it has more pixels than its header states")
            except (StopIteration, ValueError, zlib.error) as error:
                raise damaged(self.path, str(error) or f"it has {index} of {count} frames") from None


def _inflated(file: BinaryIO) -> Iterator[bytes]:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # zlib or gzip
    while not inflater.eof:
        packed = inflater.unconsumed_tail or file.read(_CHUNK_BYTES)
        if chunk := inflater.decompress(packed, _CHUNK_BYTES):
            yield chunk
        elif not packed:
            return


def _transposed(
    chunks: Iterable[bytes], rows: int, columns: int, item_bytes: int, folder: Path | None
) -> Iterator[bytes]:
    """Through a file, and a band of columns at a time, so that memory stays flat."""
    item, band = np.dtype((np.void, item_bytes)), max(1, _TRANSPOSED_BYTES // (rows * item_bytes))
    rows_at_once = max(1, _TRANSPOSED_BYTES // 8 // (columns * item_bytes))
    with tempfile.TemporaryFile(dir=folder) as matrix:
        matrix.writelines(chunks)
        if not 0 <= matrix.tell() - rows * columns * item_bytes < 8:
            raise ValueError("it does not have the pixels that its header states")
        for first in range(0, columns, band):
            matrix.seek(0)
            part = np.empty((min(band, columns - first), rows), item)
            for top in range(0, rows, rows_at_once):
                read = np.frombuffer(matrix.read(min(rows_at_once, rows - top) * columns * item_bytes), item)
                part[:, top : top + rows_at_once] = read.reshape(-1, columns)[:, first : first + band].T
            yield part.tobytes()


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording if isinstance(origin.recording, PlusFile) else None
    same_kind = source if source and source.suffix == suffix and not origin.frames else None
    compressed = source.header.block.compressed if source else True
    deflater = zlib.compressobj(1, wbits=zlib.MAX_WBITS | (16 if suffix == ".nrrd" else 0))
    first, times_s = next(pictures), list[float]()
    layout = Layout.of(first.pixels)

    def frames() -> Iterator[bytes]:
        for picture in of_one_layout(chain([first], pictures), origin.recording.path):
            times_s.append(picture.time_s)
            yield picture.pixels.tobytes()

    chunks = frames()
    if same_kind and same_kind.header.block.interleaves_frames:
        together = same_kind.interleaved_bytes
        chunks = _transposed(chunks, same_kind.frame_count or 1, layout.nbytes // together, together, path.parent)
    # The header comes first, and needs totals.
    with tempfile.TemporaryFile(dir=path.parent) as block, path.open("wb") as file:
        block.writelines(map(deflater.compress, chunks) if compressed else chunks)
        block.write(deflater.flush() if compressed else b"")
        if same_kind:
            lines, was = [line for line in same_kind.header.lines if not _REPLACED.match(line)], same_kind.header.block
            sizes = [
                {"x": layout.width, "y": layout.height}.get(role, size)
                for role, size in zip(was.roles, was.sizes, strict=True)
            ]
        else:
            lines = _new_header(suffix, first, origin, times_s)
            sizes = [3] * (suffix == ".nrrd" and layout.channels == 3) + [layout.width, layout.height, len(times_s)]
        description = origin.description.encode("ascii", "replace").decode().replace("\n", " ")
        if suffix == ".nrrd":
            lines += [f"{_DESCRIPTION}:={description}", f"sizes: {' '.join(map(str, sizes))}", "endian: little"]
            lines += [f"encoding: {'gzip' if compressed else 'raw'}", ""]
        else:
            lines += [f"{_DESCRIPTION} = {description}", f"DimSize = {' '.join(map(str, sizes))}"]
            lines += ["BinaryDataByteOrderMSB = False", f"CompressedData = {compressed}"]
            lines += [*[f"CompressedDataSize = {block.tell()}"] * compressed, "ElementDataFile = LOCAL"]
        file.write("".join(f"{line}\n" for line in lines).encode("latin-1"))
        block.seek(0)
        shutil.copyfileobj(block, file)


def _new_header(suffix: str, first: Picture, origin: Origin, times_s: list[float]) -> list[str]:
    source, skipped = origin.recording, origin.frames.start if origin.frames else 0
    layout, spacings, fields = Layout.of(first.pixels), [first.pixel_aspect, 1, 1], {}
    if not source.is_volume:
        fields = {f"Seq_Frame{index:04d}_Timestamp": f"{time_s:.6f}" for index, time_s in enumerate(times_s)}
        fields["UltrasoundImageOrientation"] = "MF"
    if isinstance(source, PlusFile):
        for key, text in source.header.fields.items():
            if key.startswith("Ultrasound"):
                fields[key] = text
            elif (own := re.fullmatch(r"Seq_Frame(\d+)(_.*)", key)) and 0 <= int(own[1]) - skipped < len(times_s):
                fields[f"Seq_Frame{int(own[1]) - skipped:04d}{own[2]}"] = text
        spacings = [*source.header.block.spacings, 1, 1, 1][:3]
    steps = " ".join(f"{each:.9g}" for each in spacings)
    if suffix == ".nrrd":
        kinds = ["vector"] * (layout.channels == 3) + ["domain", "domain", "domain" if source.is_volume else "list"]
        form = ["NRRD0004", f"type: uint{layout.bits}", f"dimension: {len(kinds)}", f"kinds: {' '.join(kinds)}"]
        form += [f"spacings: {'nan ' * (layout.channels == 3)}{steps}"] * (spacings != [1, 1, 1])
        return form + [f"{NRRD_NAMES.get(key, key)}:={value}" for key, value in fields.items()]
    form = ["ObjectType = Image", "NDims = 3", "BinaryData = True", f"ElementNumberOfChannels = {layout.channels}"]
    form += [f"ElementType = {'MET_UCHAR' if layout.bits == 8 else 'MET_USHORT'}", f"ElementSpacing = {steps}"]
    return form + [f"{key} = {value}" for key, value in fields.items()]
