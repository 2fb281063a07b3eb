"""Whether the GPU gives the CPU's pixels. The kernels are checked around fixed networks, and so without TensorRT."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from itertools import cycle, product

import cv2
import numpy as np

from ...engines.catalogue import DEFAULT_ENGINE, find_network
from ...engines.errors import UnspeckleError
from ...engines.masks.colour import Tint
from ...engines.masks.features import overlay_features
from ...engines.masks.hiding import without_graphics
from ...engines.masks.overlays import judged
from ...engines.masks.plan import Area, Plan, luma_of
from ...engines.masks.reading import read_frame
from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Layout, Pixels
from ...engines.pixels.depth import eight_bit
from ...engines.pixels.scale import SCALES, shrunk
from ...engines.runtimes.contract import Blend, Geometry, Work
from ...engines.runtimes.diffusion import one_hot, reference_sampler
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.runtime import GpuRuntime
from ...engines.runtimes.gpu.sequence import FrameSequence
from ...engines.runtimes.gpu.tensorrt.library import load_library
from ...engines.runtimes.gpu.tensorrt.networks import TensorRtNetworks
from ...engines.runtimes.reference import ReferenceSession
from ...engines.runtimes.temporal import NoiseTracker
from .on_cpu import StepOnCpu
from .samples import FixedNetwork, plan_for_box, screen, speckle, whole_plan

LAYOUTS = (Layout(160, 224, 1, 8), Layout(131, 237, 3, 8), Layout(97, 33, 1, 16), Layout(5, 70, 3, 16))


def read_back(sequence: FrameSequence, name: str, like: Pixels) -> Pixels:
    """One of its buffers, as an array of that shape and type."""
    with ExitStack() as owner:
        sequence.driver.download(
            sequence.steps.buffers[name], pinned := sequence.driver.allocate_pinned(like.nbytes, owner)
        )
        sequence.driver.synchronize()
        return pinned.view(like.dtype).reshape(like.shape).copy()


def _check(what: str, got: Pixels, expected: Pixels, limit: float = 0) -> float:
    """The worst difference, in grey levels of 255 for an image."""
    worst = float(np.abs(np.asarray(got, float) - expected).max()) / (257 if got.dtype == np.uint16 else 1)
    if not worst <= limit:
        raise UnspeckleError(
            f"{what} differs from the CPU's by {worst:.2f}, over the limit of {limit:g}; do not use this GPU"
        )
    return worst


def _blobs(rng: np.random.Generator, size: tuple[int, ...], sigma_px: float) -> Floats:
    field = cv2.GaussianBlur(rng.normal(size=size), (0, 0), sigma_px)
    return np.asarray(field / (np.sqrt(np.mean(field**2)) + 1e-9))


def _random_plan(rng: np.random.Generator, frame: Pixels) -> Plan:
    inside, speckled, solid, chosen = (
        np.uint8(255) * (_blobs(rng, frame.shape[:2], 12) > low) for low in (-1.2, 0, 0.5, -1.5)
    )
    tint = Tint(eight_bit(frame, 8 * frame.itemsize), inside) if frame.ndim == 3 else None
    return Plan(Area(Box(0, 0, *inside.shape[::-1]), inside, speckled, solid, chosen), tint, True)


def _sequence_matches(driver: Driver, first: Pixels, scale: float, real: type, rng: np.random.Generator) -> float:
    """Every kernel, on three noisy frames running, whose estimates drift apart ever more from the top down."""
    geometry, plan, worst = Geometry(layout := Layout.of(first), scale), _random_plan(rng, first), 0.0
    output: Floats = np.full(geometry.padded_size, 0.5, real)
    logits: Floats = np.zeros(overlay_features(plan.area.inside).shape[:2], real)
    networks, noise = (FixedNetwork(output), FixedNetwork(logits)), NoiseTracker()
    reference, found = ReferenceSession(lambda _: output, geometry), np.zeros_like(plan.area.inside[::2, ::2])
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, *networks, geometry, owner)
        for level in (0, 2, 5):
            grain = (
                np.rint(rng.normal(0, level, first.shape[:2]))
                * (layout.white // 255)
                * (luma_of(first) > layout.white / 4)
            )
            frame = (
                (first + grain.reshape(*grain.shape, *[1] * (first.ndim - 2))).clip(0, layout.white).astype(first.dtype)
            )
            output += rng.normal(size=output.shape) * np.linspace(0.005, 0.03, len(output))[:, None]
            logits[:] = 0.7 * logits + 3 * _blobs(rng, logits.shape, 2) - 2
            for network in networks:
                network.upload()
            result, mask = sequence.run(plan, frame, layout.bits, Blend(0.8, True), lambda _: None)
            stored = partial(read_back, sequence)

            found = judged(logits[: len(found), : found.shape[1]], found)
            reading = read_frame(plan, frame, layout.bits, lambda _, halved=found: halved)  # type: ignore[misc]
            _check("the luma", stored("luma", reading.luma), reading.luma, 0.02)
            features: Floats = overlay_features(luma_of(eight_bit(frame, layout.bits))).astype(real)
            _check("what the overlay network sees", stored("features", features), features)
            _check("the mask of graphics", 255 * stored("graphics", reading.graphics), reading.graphics)
            _check("the mask of tissue", mask.tissue, reading.tissue)
            _check("the count of plain or coloured pixels", np.array(mask.counts), np.array(reading.counts))
            expected = without_graphics(shrunk(reading.luma, scale), shrunk(reading.graphics, scale))
            _check("the scan at the working scale", scan := stored("scan", expected), expected, 2)
            tolerance = noise.tolerance(scan, reading.tissue, layout.white)
            work = Work(reading.box, reading.luma, reading.tissue, scan, layout.white, 0.8, tolerance)
            reference.run(work, expected := frame.copy(), lambda _: None)
            worst = max(worst, _check("the result", result, expected, 1))
    return worst


def kernels_match(driver: Driver, frames: Iterable[Pixels] | None = None) -> str:
    rng, forms = np.random.default_rng(1), list(zip(SCALES, (np.float32, np.float16) * 2, strict=True))
    cases = product(map(screen, LAYOUTS), forms) if frames is None else zip(frames, cycle(forms))
    return f"within {max(_sequence_matches(driver, frame, *form, rng) for frame, form in cases):.2f} grey levels"


def sampler_kernel_matches(driver: Driver) -> str:
    frame, steps, states = speckle(LAYOUTS[0]), 4, list[Floats]()
    output, geometry = np.random.default_rng(3).random(frame.shape, np.float32), Geometry(LAYOUTS[0], 1, False)

    def fixed(image: Floats, state: Floats, step: Floats) -> Floats:
        states.append(state)
        return output

    reference_sampler(fixed, frame / np.float32(255), steps)
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, network := FixedNetwork(output, steps), network, geometry, owner)
        sequence.run(whole_plan(frame), frame, 8, Blend(1, False), lambda _: None)
        buffers = {"state": states[-1].astype(np.float32), "step": one_hot(steps - 1, steps)}
        worst = max(
            _check(f"the sampler's {name}", read_back(sequence, name, each), each, 1e-4)
            for name, each in buffers.items()
        )
    return f"within {255 * worst:.2f} grey levels"


def tensorrt(driver: Driver, precision: str, engine: str = DEFAULT_ENGINE) -> GpuRuntime:
    return GpuRuntime(driver, TensorRtNetworks(find_network(engine), load_library(), driver, precision))


def step_matches(gpu: GpuRuntime, limit: float, engine: str = DEFAULT_ENGINE) -> str:
    """The whole step, with both networks. Rounding may tip the odd pixel at the rim of a graphic."""
    on_cpu, worst = StepOnCpu(engine), 0.0
    for layout, scale in zip(LAYOUTS, (1, 1.5, 2, 1), strict=True):
        frame = cv2.drawMarker(screen(layout), (layout.width * 3 // 4, layout.height // 2), (layout.white,) * 3)
        plan = plan_for_box(frame, Box(0, 0, layout.width, layout.height))
        session = gpu.open(Geometry(layout, scale)).result()
        result, _ = session.run(plan, frame, layout.bits, Blend(1, False), lambda _: None)
        errors = np.abs(result.astype(float) - on_cpu.still(plan, frame, scale)) * 255 / layout.white
        worst = max(worst, _check("the picture", np.percentile(errors, [99.5]), np.zeros(1), limit))
    return f"99.5% of pixels within {worst:.2f} grey levels"
