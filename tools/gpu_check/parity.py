"""Whether the GPU gives the CPU's pixels. The kernels are checked around fixed networks, and so without TensorRT."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle, product

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.catalogue import DEFAULT_ENGINE, find_network
from ...engines.errors import UnspeckleError
from ...engines.masks.features import overlay_features
from ...engines.masks.layout import Area, ScreenLayout, with_tint_of
from ...engines.masks.mask import Mask, Reading
from ...engines.masks.overlays import judged
from ...engines.masks.reading import read_frame
from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Layout, Pixels
from ...engines.pixels.depth import eight_bit
from ...engines.pixels.luma import luma_of
from ...engines.pixels.scale import SCALES
from ...engines.runtimes.contract import Job
from ...engines.runtimes.cpu import scan_of
from ...engines.runtimes.diffusion import one_hot, reference_sampler
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.runtime import GpuRuntime
from ...engines.runtimes.gpu.sequence import FrameSequence
from ...engines.runtimes.gpu.tensorrt.library import load_library
from ...engines.runtimes.gpu.tensorrt.networks import TensorRtNetworks
from ...engines.runtimes.memory.contract import memory_shapes
from ...engines.runtimes.memory.reference import ReferenceMemoryEstimator
from ...engines.runtimes.reference import ReferenceEstimator, blended
from .on_cpu import StepOnCpu
from .samples import FixedNetwork, masked_job, moving, screen, speckle, unmasked_job

LAYOUTS = (Layout(160, 224, 1, 8), Layout(131, 237, 3, 8), Layout(97, 33, 1, 16), Layout(5, 70, 3, 16))


def tensorrt(driver: Driver, precision: str, engine: str = DEFAULT_ENGINE) -> GpuRuntime:
    return GpuRuntime(driver, TensorRtNetworks(find_network(engine), load_library(), driver, precision))


def step_matches(gpu: GpuRuntime, limit: float, engine: str = DEFAULT_ENGINE) -> str:
    """The whole step on short cines, with both networks. Rounding may tip the odd pixel at the rim of a graphic."""
    on_cpu = StepOnCpu(engine)
    worst = 0.0
    for layout, scale in zip(LAYOUTS, (1, 1.5, 2, 1), strict=True):
        caliper = (layout.width * 3 // 4, layout.height // 2)
        frames = [cv2.drawMarker(frame, caliper, (layout.white,) * 3) for frame in moving(screen(layout), 3)]
        first = masked_job(frames[0])
        jobs = [replace(first, frame=frame, may_use_past=True) for frame in frames]
        session = gpu.prepare(first.geometry(scale))
        for job, expected in zip(jobs, on_cpu.despeckle(jobs, scale), strict=True):
            errors = np.abs(session.start(job).finish().pixels.astype(float) - expected) * 255 / layout.white
            worst = max(worst, _check("the picture", np.percentile(errors, [99.5]), np.zeros(1), limit))
    return f"99.5% of pixels within {worst:.2f} grey levels"


def kernels_match(driver: Driver, frames: Iterable[Pixels] | None = None) -> str:
    """Made-up screens go through every form of the sequence. Given frames take one form each, in turn."""
    rng = np.random.default_rng(1)
    forms = list(zip(SCALES, cycle((np.float32, np.float16))))
    cases = product(map(screen, LAYOUTS), forms) if frames is None else zip(frames, cycle(forms))
    worst = max(_sequence_matches(driver, frame, scale, real, rng) for frame, (scale, real) in cases)
    return f"within {worst:.2f} grey levels"


def sampler_kernel_matches(driver: Driver) -> str:
    steps = 4
    job = unmasked_job(speckle(LAYOUTS[0]))
    output = np.random.default_rng(3).random(job.frame.shape, np.float32)
    states = []

    def fixed(image: Floats, state: Floats, step: Floats) -> Floats:
        states.append(state.astype(np.float32))
        return output

    reference_sampler(fixed, job.frame / np.float32(255), steps)
    network = FixedNetwork(output, steps)
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, network, network, job.geometry(), owner)
        sequence.start(job)
        _check_buffer("the sampler's step", sequence, "step", one_hot(steps - 1, steps))
        worst = _check_buffer("the sampler's state", sequence, "state", states[-1], 1e-4)
    return f"within {255 * worst:.2f} grey levels"


def memory_kernels_match(driver: Driver) -> str:
    rng = np.random.default_rng(2)
    forms = zip(LAYOUTS, (1, 1.5, 1, 2), cycle((np.float32, np.float16)))
    large = [(Layout(300, 330, 1, 8), scale, np.float16) for scale in (2, 3)]
    worst = max(_memory_matches(driver, *form, rng) for form in (*forms, *large))
    return f"within {worst:.2f} grey levels"


def read_back(sequence: FrameSequence, name: str, like: Pixels) -> Pixels:
    """One of its buffers, as an array of that shape and type."""
    with ExitStack() as owner:
        pinned = sequence.driver.allocate_pinned(like.nbytes, owner)
        sequence.driver.download(sequence.work.buffers[name], pinned)
        sequence.driver.synchronize()
        return pinned.view(like.dtype).reshape(like.shape).copy()


def _sequence_matches(driver: Driver, first: Pixels, scale: float, real: type, rng: Generator) -> float:
    """Every kernel, on three ever noisier frames, whose estimates drift apart ever more from the top down."""
    job = Job(first, _random_layout(rng, first), 8 * first.itemsize, strength=0.8, may_use_past=True)
    geometry, inside = job.geometry(scale), job.layout.area.inside
    output: Floats = np.full(geometry.padded_size, 0.5, real)
    logits: Floats = np.zeros(overlay_features(inside).shape[:2], real)
    network, overlays = FixedNetwork(output), FixedNetwork(logits)
    estimator = ReferenceEstimator(lambda _: output)
    graphics = np.zeros_like(inside[::2, ::2])
    worst = 0.0

    def find_graphics(luma: Pixels) -> Pixels:
        graphics[:] = judged(logits[: graphics.shape[0], : graphics.shape[1]], graphics)
        return graphics

    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, network, overlays, geometry, owner)
        for noise_levels in (0, 2, 5):
            job = replace(job, frame=_with_noise(rng, first, noise_levels))
            output += rng.normal(size=output.shape) * np.linspace(0.005, 0.03, len(output))[:, None]
            logits[:] = 0.7 * logits + 3 * _blobs(rng, logits.shape, 2) - 2
            network.upload()
            overlays.upload()
            result = sequence.start(job).finish()

            reading = read_frame(job.layout, job.frame, job.bits, find_graphics)
            _check_masks(sequence, job, result.mask, reading, real)
            scan = scan_of(reading, scale, job.white)
            _check_buffer("the scan at the working scale", sequence, "scan", scan.pixels, 2)
            scan = replace(scan, pixels=read_back(sequence, "scan", scan.pixels))  # so that errors do not add up
            estimate = estimator.estimate(scan, job.may_use_past)
            expected = blended(job.frame, reading, estimate, scale, job.white, job.strength)
            worst = max(worst, _check("the result", result.pixels, expected, 1))
    return worst


def _memory_matches(driver: Driver, layout: Layout, scale: float, real: type, rng: Generator) -> float:
    """On moving tissue with holes in it. The fourth frame may not use the past."""
    frames = moving(speckle(layout), 5)
    tissue = np.uint8(255) * (_blobs(rng, frames[0].shape[:2], 20) > -1.3)
    tissue[0, 0] = tissue[-1, -1] = 255  # so that the box is the whole frame
    job = Job(frames[0], ScreenLayout(Area.given(tissue), spares_graphics=False), layout.bits, strength=0.7)
    geometry = job.geometry(scale)
    output: Floats = np.zeros(geometry.padded_size, real)
    gates: Floats = np.zeros(memory_shapes(*geometry.padded_size)["gates"][1:], real)
    network = FixedNetwork(output, gates=gates)
    estimator = ReferenceMemoryEstimator(lambda image, past: (output, gates), geometry)
    worst = 0.0
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, network, network, geometry, owner)
        for index, frame in enumerate(frames):
            job = replace(job, frame=frame, may_use_past=index != 3)
            output[:] = 0.5 + 0.1 * _blobs(rng, output.shape, 3)
            gates[:] = rng.random(gates.shape)
            network.upload()
            result = sequence.start(job).finish()

            reading = read_frame(job.layout, frame, job.bits, np.zeros_like)
            scan = scan_of(reading, scale, job.white, job.strength)
            scan = replace(scan, pixels=read_back(sequence, "scan", scan.pixels))
            estimate = estimator.estimate(scan, job.may_use_past)
            if estimator.motion is not None:
                _check_buffer("the motion", sequence, "motion", estimator.motion, 0.01)
            _check_buffer("the network's past", sequence, "network_past", estimator.past.astype(real), 1 / 255)
            expected = blended(frame, reading, estimate, scale, job.white, job.strength)
            worst = max(worst, _check("the result", result.pixels, expected, 1))
    return worst


def _check_masks(sequence: FrameSequence, job: Job, mask: Mask, reading: Reading, real: type) -> None:
    features: Floats = overlay_features(luma_of(eight_bit(job.frame, job.bits))).astype(real)
    _check_buffer("the luma", sequence, "luma", reading.luma, 0.02)
    _check_buffer("what the overlay network sees", sequence, "features", features)
    _check_buffer("the mask of graphics", sequence, "graphics", reading.graphics // 255)
    _check("the mask of tissue", mask.tissue, reading.tissue)


def _check_buffer(what: str, sequence: FrameSequence, name: str, expected: Pixels, limit: float = 0) -> float:
    return _check(what, read_back(sequence, name, expected), expected, limit)


def _check(what: str, got: Pixels, expected: Pixels, limit: float = 0) -> float:
    """The worst difference, in grey levels of 255 for an image."""
    worst = float(np.abs(np.asarray(got, float) - expected).max())
    if got.dtype == np.uint16:
        worst *= 255 / 65535
    if not worst <= limit:  # which NaN fails too
        cause = f"{what} differs from the CPU's by {worst:.2f}, over the limit of {limit:g}"
        raise UnspeckleError(cause, "do not use this GPU")
    return worst


def _blobs(rng: Generator, size: tuple[int, ...], sigma_px: float) -> Floats:
    """A smooth random field with a spread of 1."""
    field = cv2.GaussianBlur(rng.normal(size=size), (0, 0), sigma_px)
    return np.asarray(field / (np.sqrt(np.mean(field**2)) + 1e-9))


def _random_layout(rng: Generator, frame: Pixels) -> ScreenLayout:
    height, width = frame.shape[:2]

    def plane(above: float) -> Pixels:
        return np.uint8(255) * (_blobs(rng, (height, width), 12) > above)

    area = Area(Box(0, 0, width, height), plane(-1.2), chosen=plane(-1.5))
    return with_tint_of(frame, 8 * frame.itemsize, ScreenLayout(area))


def _with_noise(rng: Generator, frame: Pixels, levels: float) -> Pixels:
    """Only where it is bright, so that the margin and the panel stay plain."""
    white = Layout.of(frame).white
    noise = np.rint(rng.normal(0, levels, frame.shape[:2])) * (white // 255) * (luma_of(frame) > white / 4)
    if frame.ndim == 3:
        noise = noise[..., None]
    return np.asarray((frame + noise).clip(0, white), frame.dtype)
