"""What the kernels share with Python: constants, and the header that travels with each frame.

`declarations` writes them as CUDA C++, which goes before the kernels' own source. So each is defined only once.
"""

import numpy as np

from ....masks import features, hiding, overlays, reading
from ... import contract, temporal
from ...memory import contract as memory

NOISE_BINS = 256  # one for each grey level
INSIDE, CHOSEN = 1, 2  # the planes of an image area, as the bits of one

# The kernels get it by pointer, so that a captured graph follows it from frame to frame.
HEADER = np.dtype(
    [
        ("white", np.float32),
        ("strength", np.float32),
        ("grain_share", np.float32),
        ("spare_bits", np.int32),  # beyond eight
        ("tint_limit", np.int32),
        ("follows_a_frame", np.int32),  # the buffers hold the frame before
        ("has_past", np.int32),  # they do, and the estimate may lean on it
        # The rest goes up as zeros, and is filled in by the kernels.
        ("tolerance", np.float32),
        ("broken_px", np.int32),  # for which a network gave NaN, or an overflow
        ("changes_of_size", np.int32, NOISE_BINS),
    ]
)


def _constants() -> dict[str, int | float]:
    from ....masks import loops  # which numba compiles on import

    return {
        "INSIDE": INSIDE,
        "CHOSEN": CHOSEN,
        "RED_WEIGHT": loops.RED_WEIGHT,
        "BLUE_WEIGHT": loops.BLUE_WEIGHT,
        "SLIVER_PX": reading.SLIVER_PX,
        "THIN_PX": features.THIN_PX,
        "SURE": overlays.SURE,
        "LIKELY": overlays.LIKELY,
        "HYSTERESIS": overlays.HYSTERESIS,
        "BESIDE_REACH": overlays.BESIDE_REACH,
        "CELL": hiding.CELL,
        "NEAR": hiding.NEAR,
        "FAR": hiding.FAR,
        "FAR_WEIGHT": hiding.FAR_WEIGHT,
        "OWN_WEIGHT": hiding.OWN_WEIGHT,
        "NOISE_BINS": NOISE_BINS,
        "NOISE_QUANTILE": temporal.NOISE_QUANTILE,
        "TOLERANCE_PER_NOISE": temporal.TOLERANCE_PER_NOISE,
        "LEAST_TOLERANCE": temporal.LEAST_TOLERANCE,
        "MOST_TOLERANCE": temporal.MOST_TOLERANCE,
        "MEMORY": temporal.MEMORY,
        "LONE_PIXEL": temporal.LONE_PIXEL,
        "SHIFT_GAIN": temporal.SHIFT_GAIN,
        "UNREST_WINDOW": temporal.UNREST_WINDOW,
        "SHIFT_WINDOW": temporal.SHIFT_WINDOW,
        "GATE_PX": memory.GATE_PX,
        "MOST_MEMORY": memory.MOST_MEMORY,
        "MOTION_CELL_PX": memory.MOTION_CELL_PX,
        "MOTION_NOISE": memory.MOTION_NOISE,
        "EQUATION_TERMS": memory.EQUATION_TERMS,
        "TINT_FLOOR": contract.TINT_FLOOR,
    }


def declarations() -> str:
    lines = [f"constexpr {type(value).__name__} {name} = {value};" for name, value in _constants().items()]
    lines.append("struct Header {")
    for name in HEADER.names or ():
        kind = "float" if HEADER[name].base == np.float32 else "int"
        lengths = "".join(f"[{length}]" for length in HEADER[name].shape)
        lines.append(f"    {kind} {name}{lengths};")
    return "\n".join([*lines, "};", ""])
