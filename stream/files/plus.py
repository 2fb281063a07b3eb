"""Reads sequences and volumes in .mha and .nrrd: a text header, with any tracking, and then one block of pixels.

The libraries for these formats load the whole block, so it is streamed here.
"""

import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import nrrd
import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout, check_size
from .contract import ASSUMED_FPS, NotAScanError, Picture, Recording, damaged, rate_of
from .plus_header import BITS, PROVENANCE_FIELD, read_header
from .sweep import read_sweep

_CHUNK_BYTES = 1 << 16
_TRANSPOSED_BYTES = 64 << 20


class PlusFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self.header = read_header(file)
                self._block_at = file.tell()
        except (KeyError, ValueError, nrrd.NRRDError) as error:
            raise damaged(path, f"its header is incomplete: {error}") from error
        self.suffix = self.header.suffix
        block = self.header.block
        fields = self.header.fields
        self.provenance = fields.get(PROVENANCE_FIELD, "")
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
        is_from_plus = any(key.startswith(("Seq_Frame", "Ultrasound")) for key in fields)
        self.is_volume = block.size("z") > 1 and not is_from_plus
        self.sweep = read_sweep(fields)

    @property
    def interleaved_bytes(self) -> int:
        """How much of one frame lies together, where frames are interleaved."""
        return self.layout.bits // 8 * self.header.block.size("c")

    def pictures(self) -> Iterator[Picture]:
        block = self.header.block
        count = self.frame_count or 1
        size = self.layout.nbytes
        stored = self.layout.dtype.newbyteorder(">" if block.big_endian else "<")
        waiting = bytearray()
        index = 0
        with self.path.open("rb") as file:
            file.seek(self._block_at)
            chunks = _inflated(file) if block.compressed else iter(lambda: file.read(_CHUNK_BYTES), b"")
            if block.interleaves_frames:
                chunks = transposed(chunks, size // self.interleaved_bytes, count, self.interleaved_bytes, None)
            try:
                for index in range(count):
                    while len(waiting) < size:
                        waiting += next(chunks)
                    pixels = np.frombuffer(waiting[:size], stored).astype(self.layout.dtype)
                    del waiting[:size]
                    time_s = self._times_s[index] - self._times_s[0] if self.fps else index / ASSUMED_FPS
                    yield Picture(
                        pixels.reshape(self.layout.shape),
                        time_s,
                        pixel_aspect=block.pixel_aspect,
                        spacing=block.spacing,
                        source_time_s=self._times_s[index] if self.fps else None,
                    )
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


def transposed(
    chunks: Iterable[bytes], rows: int, columns: int, item_bytes: int, folder: Path | None
) -> Iterator[bytes]:
    """A matrix's bytes, column by column. It goes through a file, a band at a time, so that memory stays flat."""
    item = np.dtype((np.void, item_bytes))
    band = max(1, _TRANSPOSED_BYTES // (rows * item_bytes))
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
