"""Tells MPEG transport streams that were put end to end from one that has lost packets. FFmpeg calls both corrupt."""

from pathlib import Path

import numpy as np

_PACKET_BYTES = 188
_SYNC = 0x47
_HEAD_BYTES = 6  # the header, and the length and the flags of an adaptation field


def count_joins(path: Path, track_id: int) -> int:
    """The places where the track's packet counter jumps, if each lies between a whole frame and a key frame. Or else 0.

    The fields are those of ISO/IEC 13818-1, 2.4.3.
    """
    data = np.memmap(path, np.uint8, "r")
    if len(data) % _PACKET_BYTES:
        return 0
    heads = np.array(data.reshape(-1, _PACKET_BYTES)[:, :_HEAD_BYTES])
    is_marked_as_damaged = heads[:, 1] & 0x80 > 0
    if (heads[:, 0] != _SYNC).any() or is_marked_as_damaged.any():
        return 0
    ids = (heads[:, 1] & 0x1F).astype(np.uint16) << 8 | heads[:, 2]
    has_payload = heads[:, 3] & 0x10 > 0
    heads = heads[(ids == track_id) & has_payload]

    is_padded = heads[:, 3] & 0x20 > 0  # by an adaptation field, as a frame's last packet is
    starts_frame = heads[:, 1] & 0x40 > 0
    starts_key_frame = starts_frame & is_padded & (heads[:, 4] > 0) & (heads[:, 5] & 0x40 > 0)
    jumps = np.diff(heads[:, 3] & 0x0F) % 16 != 1
    is_clean = is_padded[:-1] & starts_key_frame[1:]
    return int(jumps.sum()) if is_clean[jumps].all() else 0
