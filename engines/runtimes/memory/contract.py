"""What is computed around a network with memory, on the CPU, on a GPU and in training.

Each frame of a cine is partly a new look at the same tissue. So two planes carry over: the last result, and a running
mean of the scans. Both are first moved along with the tissue. With x the scan, from 0 to 1:

    past            = (moved result − x, moved mean − x), and 0 where there is no past
    estimate, gates = network(x, past)
    g₀, g₁          = MOST_MEMORY · enlarged(gates), and 0 where there is no past
    result          = estimate + g₀ · (moved result − estimate)
    mean            = x + g₁ · (moved mean − x)

A pixel has a past only if it is tissue now and came from tissue, so neither graphics nor Doppler are remembered.
A still has none, and its result is the estimate.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ...pixels.arrays import Floats

# Maps an (H, W) image and its (2, H, W) past to the estimate and the gates. If they are views, they need not last.
NetworkWithMemory = Callable[[Floats, Floats], tuple[Floats, Floats]]

MEMORY_INPUTS = ("image", "past")
MEMORY_OUTPUTS = ("despeckled", "gates")
# Our export gives these names to what its U-Net sees: the new mean, and (x − mean, moved result − mean).
RUNNING_MEAN, NEWS = "running_mean", "news"
GATE_PX = 8  # one gate, from 0 to 1, stands for so many pixels each way
MOST_MEMORY = 0.9  # so that whatever a network does, a tenth of each result is the frame's own

MOTION_CELL_PX = 16
EQUATION_TERMS = 5  # of a cell's two equations, whose matrix is symmetric
MOTION_PRIOR = 0.05  # holds a cell to its last guess where the picture has too little texture to tell
MOTION_NOISE = 1 / 255  # no cell is trusted as if it matched better than this
LONGEST_STRIDE = 1.5  # of one pass, in pixels of its level
# A pass at level n works on the means of 2ⁿ × 2ⁿ pixels, and n cells on each side have a say in a cell's motion.
MOTION_PASSES = (3, 3, 2, 2, 1, 1)
MOTION_LEVELS = max(MOTION_PASSES)

FULL_MEAN_GRAIN_FROM = 0.5  # the strength


class Judgement(NamedTuple):
    gates: Floats
    estimate_from: Callable[[Floats, Floats], Floats]  # takes the new running mean that those gates make, and the news


class GatesFirst(Protocol):
    """A network with memory, as one cine on the CPU asks it. What it gives lasts until that cine asks again."""

    def still(self, image: Floats) -> Floats:
        """The estimate with no past."""

    def judge(self, image: Floats, past: Floats) -> Judgement: ...


def limits_of_pass(level: int) -> tuple[float, float]:
    """The prior and the longest stride, for motion in pixels of the scan."""
    return MOTION_PRIOR / 4**level, LONGEST_STRIDE * 2**level


def memory_shapes(height: int, width: int) -> dict[str, tuple[int, ...]]:
    """Of the inputs and then the outputs. A side of −1, which is any, stays so."""
    image = (1, 1, height, width)
    gates = (1, 2, height // GATE_PX, width // GATE_PX)
    return dict(zip((*MEMORY_INPUTS, *MEMORY_OUTPUTS), (image, (1, 2, height, width), image, gates), strict=True))


def mean_grain_share(strength: float) -> float:
    """How much of (mean − x) is added to the result, before it is blended into the frame.

    A strength under 1 leaves some grain. Taken from the running mean, that grain flickers less than the frame's own.
    Below FULL_MEAN_GRAIN_FROM the frame's own takes over, so that near 0 the picture nears the original.
    """
    if strength < FULL_MEAN_GRAIN_FROM:
        return (1 - strength) * strength / FULL_MEAN_GRAIN_FROM**2
    return (1 - strength) / strength
