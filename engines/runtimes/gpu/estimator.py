"""The part of a GPU's work from the scan to the estimate, without memory. On the CPU that is a `SteadiedEstimator`."""

from ..contract import Geometry
from ..diffusion import step_weights
from ..temporal import sampling_strides
from .work import FLOAT_BYTES, Address, GpuNetwork, WorkList, divided


def add_estimator(
    work: WorkList, network: GpuNetwork, geometry: Geometry, header: Address, scan: Address, tissue: Address
) -> Address:
    """Gives the estimate, as floats from 0 to 1 at the working size.

    The buffers keep their contents between frames. They may be read as the past only if the header `has_past`.
    """
    working, padded_width, bits = geometry.working_size, geometry.padded_size[1], geometry.area.bits
    source, target = _add_network(work, network, geometry, header, scan)
    estimate = work.buffer("estimate", working, FLOAT_BYTES)
    changes = work.buffer("changes", working, FLOAT_BYTES)
    buffers = (scan, source, target, estimate, changes)
    work.launch("compare", working, header, *buffers, *working, bits, padded_width, network.real_bits)
    _add_tolerance(work, geometry, header, scan, tissue)
    work.launch("steady", working, header, changes, estimate, *working)
    return estimate


def _add_network(
    work: WorkList, network: GpuNetwork, geometry: Geometry, header: Address, scan: Address
) -> tuple[Address, Address]:
    """Gives its input and its output, both padded."""
    padded, real_bits = geometry.padded_size, network.real_bits
    source = work.buffer("source", padded, real_bits // 8)
    target = work.buffer("target", padded, real_bits // 8)
    work.launch("prepare", padded, header, scan, source, *geometry.working_size, geometry.area.bits, *padded, real_bits)
    if not network.sampler_steps:
        work.add("network", work.bind(network, padded, [source], [target]))
        return source, target

    steps = network.sampler_steps
    state = work.buffer("state", padded, real_bits // 8)
    one_hot = work.buffer("step", (1, steps), FLOAT_BYTES)
    infer = work.bind(network, padded, [source, state, one_hot], [target])
    for step, (keep, take) in enumerate([(0.0, 0.0), *step_weights(steps)]):
        work.launch("sampler_step", padded, source, target, state, one_hot, *padded, real_bits, step, steps, keep, take)
        work.add("network", infer)
    return source, target


def _add_tolerance(work: WorkList, geometry: Geometry, header: Address, scan: Address, tissue: Address) -> None:
    """Sets the header's tolerance for the temporal stage, as `NoiseTracker` does."""
    area, working = geometry.area, geometry.working_size
    down, across = sampling_strides(working)
    samples = divided(working, down, across)
    before = work.buffer("samples_before", samples, FLOAT_BYTES)
    sizes = (*samples, down, across, working[1], area.height, area.width)
    work.launch("sample_noise", samples, header, scan, tissue, before, *sizes, area.bits)
    work.launch("set_tolerance", (1, 1), header)
