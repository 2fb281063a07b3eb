"""How many bits 16-bit pixels really use. Taken for 16, a 12-bit scan would look black."""

import numpy as np

from ..errors import UnspeckleError
from .arrays import Pixels

USUAL_DEPTHS = (8, 10, 12, 14, 16)
HOT_PIXELS = 16  # so many among those sampled may be faults of the sensor or the link
HOLD_PER_FRAME, LONGEST_HOLD_FRAMES = 10, 150


def check_bits(bits: int | None) -> int | None:
    if bits is not None and bits not in range(8, 17):
        raise UnspeckleError(f"bits must be from 8 to 16, not {bits}")
    return bits and int(bits)


def bits_in_use(frame: Pixels) -> int:
    """One of the usual depths. Hot pixels, and lettering far above the tissue, do not count."""
    if frame.dtype == np.uint8:
        return 8
    sample = frame[::2, ::2].ravel()
    faulty = min(HOT_PIXELS, len(sample) // 200)
    bits = next(bits for bits in USUAL_DEPTHS if np.count_nonzero(sample > (1 << bits) - 1) <= faulty)
    lit = sample[::7][(sample[::7] > 0) & (sample[::7] < 0xFFFF)]
    if lit.size and (usual := int(np.percentile(lit, 95)).bit_length()) + 4 < bits:
        return max(8, usual + 1 + (usual + 1) % 2)
    return bits


def eight_bit(frame: Pixels, bits: int) -> Pixels:
    return frame if frame.dtype == np.uint8 else np.asarray(np.minimum(frame >> max(0, bits - 8), 255), np.uint8)


class BitDepth:
    """The depth of one cine: as declared, or else estimated.

    An estimate rises at once. It is then held for longer the longer it was seen, so that a flash is soon
    forgotten and a dark spell does not pump the brightness.
    """

    def __init__(self) -> None:
        self.bits = 8
        self._held_frames: dict[int, int] = {}

    def follow(self, frame: Pixels, declared: int | None = None) -> int:
        if frame.dtype == np.uint8 or declared:
            self.bits, self._held_frames = min(max(declared or 8, 8), 8 * frame.itemsize), {}
            return self.bits
        held = {bits: frames - 1 for bits, frames in self._held_frames.items() if frames > 1}
        seen = bits_in_use(frame)
        held[seen] = min(held.get(seen, 0) + HOLD_PER_FRAME, LONGEST_HOLD_FRAMES)
        self.bits, self._held_frames = max(held), held
        return self.bits

    def eight_bit(self, frame: Pixels, declared: int | None = None) -> Pixels:
        """Follows the frame, and gives it as an 8-bit screen should show it."""
        return eight_bit(frame, self.follow(frame, declared))
