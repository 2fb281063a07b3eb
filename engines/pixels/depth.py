"""How many bits 16-bit pixels really use. Taken for 16, a 12-bit scan would look black."""

import numpy as np

from ..errors import UnspeckleError
from .arrays import Pixels

USUAL_DEPTHS = (8, 10, 12, 14, 16)
HOT_PIXELS = 16  # so many among those sampled may be faults of the sensor or the link
LETTERING_BITS = 4  # what needs more than this beyond most of the tissue is lettering
HOLD_PER_FRAME, LONGEST_HOLD_FRAMES = 10, 150


def check_bits(bits: int | None) -> int | None:
    if bits is not None and bits not in range(8, 17):
        raise UnspeckleError(f"bits must be from 8 to 16, not {bits}")
    return None if bits is None else int(bits)


def bits_in_use(frame: Pixels) -> int:
    """One of the usual depths. Hot pixels, and lettering far above the tissue, do not count."""
    if frame.dtype == np.uint8:
        return 8
    sample = frame[::2, ::2].ravel()
    hot_pixels = min(HOT_PIXELS, len(sample) // 200)
    needed = next(bits for bits in USUAL_DEPTHS if np.count_nonzero(sample >= 1 << bits) <= hot_pixels)
    few = sample[::7]
    lit = few[(few > 0) & (few < 0xFFFF)]
    if not lit.size:
        return needed
    tissue_bits = int(np.percentile(lit, 95)).bit_length()
    if needed <= tissue_bits + LETTERING_BITS:
        return needed
    with_headroom = tissue_bits + 1
    return max(8, with_headroom + with_headroom % 2)  # the usual depths are even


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
            self.bits = min(max(declared or 8, 8), 8 * frame.itemsize)
            self._held_frames = {}
            return self.bits
        held = {bits: frames - 1 for bits, frames in self._held_frames.items() if frames > 1}
        seen = bits_in_use(frame)
        held[seen] = min(held.get(seen, 0) + HOLD_PER_FRAME, LONGEST_HOLD_FRAMES)
        self._held_frames = held
        self.bits = max(held)
        return self.bits

    def eight_bit(self, frame: Pixels, declared: int | None = None) -> Pixels:
        """Follows the frame, and gives it as an 8-bit screen should show it."""
        return eight_bit(frame, self.follow(frame, declared))
