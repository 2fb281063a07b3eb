"""Reads sequences and volumes in .mha and .nrrd: a text header, with any tracking, and then one block of pixels.

The libraries for these formats load the whole block, so it is streamed here.
"""

import math
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import nrrd
import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import check_size
from .contract import NotAScanError, damaged, rate_of
from .meanings import Numbers
from .numeric import NumericRecording
from .plus_header import PROVENANCE_FIELD, read_header
from .plus_rf import RfLayout
from .sweep import read_sweep

_CHUNK_BYTES = 1 << 16
_TRANSPOSED_BYTES = 64 << 20


class PlusFile(NumericRecording):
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
        if 0 in block.sizes:
            raise NotAScanError(f"{path} has no frames, as when Plus records tracking alone", "give a scan")
        if not block.attached:
            raise UnspeckleError(f"{path} keeps its pixels in another file; save it as one .mha or .nrrd")
        if block.encoding not in ("raw", "zlib"):
            raise UnspeckleError(f"{path} is encoded as {block.encoding[:16]}", "save it raw, or compressed with gzip")
        if block.size("z") > 1 and block.size("t") > 1:
            raise UnspeckleError(f"{path} is a sequence of volumes, which unspeckle does not read; save each by itself")
        if block.dtype is None or min(block.sizes) < 0:
            raise damaged(path, "its header states no known type and size of pixels")
        if block.channels not in (1, 3):
            raise UnspeckleError(f"{path} has {block.channels} values for each pixel", "save it as grey or RGB")
        check_size(block.size("x"), block.size("y"), path)
        self.frame_count = block.size("z") * block.size("t")
        self._stored_type = block.dtype
        self.dtype = block.dtype
        self.placement = block.placement
        times_s = self.header.times_s(self.frame_count)
        self.fps = rate_of(times_s)
        self.times_s = times_s if self.fps else ()
        is_from_plus = any(key.startswith(("Seq_Frame", "Ultrasound")) for key in fields)
        self.is_volume = block.size("z") > 1 and not is_from_plus
        self.rf = RfLayout.stated_in(self.header, path)
        if self.rf:
            self.said_echoes = True
            self.dtype = self.rf.upright_type(block.dtype)
            self.placement = self.rf.upright_placement(block.placement)
        else:
            self.sweep = read_sweep(fields)

    def stored_frames(self) -> Iterator[Numbers]:
        block = self.header.block
        count = self.frame_count or 1
        shape = (block.size("y"), block.size("x"), *([3] if block.channels == 3 else []))
        size = math.prod(shape) * self._stored_type.itemsize
        stored = self._stored_type.newbyteorder(">" if block.big_endian else "<")
        waiting = bytearray()
        index = 0
        with self.path.open("rb") as file:
            file.seek(self._block_at)
            chunks = _inflated(file) if block.encoding == "zlib" else iter(lambda: file.read(_CHUNK_BYTES), b"")
            if block.interleaves_frames:
                together = stored.itemsize * block.size("c")
                chunks = transposed(chunks, size // together, count, together, None)
            try:
                for index in range(count):  # noqa: B007
                    while len(waiting) < size:
                        waiting += next(chunks)
                    numbers = np.frombuffer(waiting[:size], stored).astype(self._stored_type).reshape(shape)
                    del waiting[:size]
                    yield self.rf.upright(numbers) if self.rf else numbers
                # This also reaches the checksum.
                if len(waiting) + len(next(chunks, b"")) >= block.size("x"):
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
