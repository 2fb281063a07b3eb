"""A GPU's work around a network with memory. On the CPU that is `memory/estimator.py`."""

from ..contract import Geometry
from ..memory.contract import EQUATION_TERMS, GATE_PX, MOTION_CELL_PX, MOTION_LEVELS, MOTION_PASSES, limits_of_pass
from .work import FLOAT_BYTES, Address, GpuNetwork, Size, WorkList, divided


def add_memory_estimator(
    work: WorkList, network: GpuNetwork, geometry: Geometry, header: Address, scan: Address, full_tissue: Address
) -> Address:
    """As `add_estimator`."""
    area, working, padded = geometry.area, geometry.working_size, geometry.padded_size
    real_bits, real_bytes = network.real_bits, network.real_bits // 8

    image = work.buffer("image", padded, FLOAT_BYTES)
    tissue, was_tissue = work.buffer("working_tissue", padded), work.buffer("was_tissue", padded)
    sizes = (area.height, area.width, *working, *padded, area.bits, float(geometry.scale))
    work.launch("prepare_memory", padded, header, scan, full_tissue, image, tissue, was_tissue, *sizes)
    motion = _add_motion(work, padded, header, image, tissue, was_tissue)

    kept = work.buffer("kept", padded, 2 * FLOAT_BYTES)  # the result and the running mean
    past = work.buffer("past", padded, 2 * FLOAT_BYTES)
    known = work.buffer("known", padded)
    source = work.buffer("source", padded, real_bytes)
    network_past = work.buffer("network_past", padded, 2 * real_bytes)
    work.launch("prepare", padded, header, scan, source, *working, area.bits, *padded, real_bits)
    recalling = (image, tissue, motion, kept, was_tissue, past, known, network_past)
    work.launch("recall", padded, header, *recalling, *padded, real_bits)

    target = work.buffer("target", padded, real_bytes)
    gates = work.buffer("gates", divided(padded, GATE_PX, GATE_PX), 2 * real_bytes)
    work.add("network", work.bind(network, padded, [source, network_past], [target, gates]))

    shown = work.buffer("estimate", working, FLOAT_BYTES)
    remembering = (image, source, target, gates, past, known, kept, shown)
    work.launch("remember", padded, header, *remembering, *working, *padded, real_bits)
    return shown


def _add_motion(
    work: WorkList, size: Size, header: Address, image: Address, tissue: Address, was_tissue: Address
) -> Address:
    """As `find_motion`."""
    levels = {}
    finer = image
    for level in range(1, MOTION_LEVELS + 1):
        halved = divided(size, 2**level, 2**level)
        now = work.buffer(f"level_{level}", halved, FLOAT_BYTES)
        before = work.buffer(f"level_{level}_before", halved, FLOAT_BYTES)
        work.launch("halve", halved, finer, now, before, *halved)
        levels[level] = (now, before)
        finer = now

    cells = divided(size, MOTION_CELL_PX, MOTION_CELL_PX)
    usable = work.buffer("usable", cells)
    motion = work.buffer("motion", cells, 2 * FLOAT_BYTES)
    equations = work.buffer("equations", cells, EQUATION_TERMS * FLOAT_BYTES)
    work.launch("start_cells", cells, header, tissue, was_tissue, usable, motion, *cells)
    for level in MOTION_PASSES:
        work.launch("match_cells", cells, *levels[level], usable, motion, equations, *cells, level)
        work.launch("solve_cells", cells, equations, motion, *cells, level, *limits_of_pass(level))
    return motion
