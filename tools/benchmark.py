"""Speed and quality of engines and their peers, on one simulated cine in one run."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import median

import cv2
import msgspec
import numpy as np
from numpy.random import Generator

from ..engines.despeckler import Despeckler
from ..engines.pixels.arrays import Pixels
from ..engines.settings import Settings
from ..stream.monitoring.statistics import stage_durations_ms
from ..stream.simulation.anatomy import random_tissue
from ..stream.simulation.probe import Probe
from ..stream.simulation.scanner import Processing, scan

TURN_S = 0.1
SWAY_PX = 6
NOISE_LEVELS = 2.0
NLM = "OpenCV non-local means (20, 7, 21)"
PEERS: dict[str, Callable[[Pixels], Pixels]] = {
    NLM: lambda frame: cv2.fastNlMeansDenoising(frame, None, 20, 7, 21),
    "OpenCV bilateral (13, 50, 3)": lambda frame: cv2.bilateralFilter(frame, 13, 50, 3),
    "OpenCV Gaussian (σ 2.5)": lambda frame: cv2.GaussianBlur(frame, (0, 0), 2.5),
}


class Method(msgspec.Struct, frozen=True):
    name: str
    p50_ms: float
    p95_ms: float
    times_nlm: float
    psnr_db: float  # on a still
    stages_ms: dict[str, float] = {}  # medians


class Benchmark(msgspec.Struct, frozen=True):
    width: int
    height: int
    threads: int
    input_psnr_db: float
    methods: list[Method]


class _TimedCine:
    """As `Despeckler.video` runs it, copies included."""

    def __init__(self, despeckler: Despeckler) -> None:
        self._cine = despeckler.cine()
        self.stages_ms: defaultdict[str, list[float]] = defaultdict(list)

    def __call__(self, frame: Pixels) -> Pixels:
        start_ns = time.monotonic_ns()
        step = self._cine.step(frame.copy())
        result = step.pixels.copy()
        for stage, ms in stage_durations_ms(start_ns, {**step.stamps_ns, "post": time.monotonic_ns()}).items():
            self.stages_ms[stage].append(ms)
        return result


def _swaying(rng: Generator, still: Pixels) -> list[Pixels]:
    """Under a probe that moves a little, with fresh noise in each frame."""
    shifts = [*range(SWAY_PX), *range(SWAY_PX, 0, -1)]
    return [Processing().store(np.roll(still, px, 1) + rng.normal(0, NOISE_LEVELS, still.shape)) for px in shifts]


def _time_in_turns(
    methods: Mapping[str, Callable[[Pixels], Pixels]], frames: Sequence[Pixels], rounds: int
) -> dict[str, list[float]]:
    """The time of each call in ms. Methods take turns, so that a busy moment cannot single one of them out."""
    times_ms: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(rounds):
        for name, method in methods.items():
            turn_ends = time.perf_counter() + TURN_S
            while time.perf_counter() < turn_ends:
                frame = frames[len(times_ms[name]) % len(frames)]
                start = time.perf_counter()
                method(frame)
                times_ms[name].append(1000 * (time.perf_counter() - start))
    return times_ms


def run_benchmark(engines: Sequence[Settings], width: int, height: int, threads: int, rounds: int) -> Benchmark:
    cv2.setNumThreads(threads)
    despecklers = {f"{each.engine} ({each.runtime})": each for each in map(Settings.despeckler, engines)}
    rng = np.random.default_rng(7)
    scene = scan(rng, random_tissue(rng, height, width), Probe(1.1, 2.2), Processing(smoothing_px=0.5))

    def psnr_db(image: Pixels) -> float:
        return cv2.PSNR(image.astype(np.float32), scene.truth, 255)

    # Scoring the still also warms each method up.
    quality = {name: psnr_db(method(scene.speckled)) for name, method in (despecklers | PEERS).items()}
    cines = {name: _TimedCine(each) for name, each in despecklers.items()}
    times_ms = _time_in_turns(cines | PEERS, _swaying(rng, scene.speckled), rounds)
    rows = []
    for name, times in times_ms.items():
        p50_ms, p95_ms = np.percentile(times, [50, 95]).tolist()
        stages_ms = {stage: median(each) for stage, each in cines[name].stages_ms.items()} if name in cines else {}
        rows.append(Method(name, p50_ms, p95_ms, median(times_ms[NLM]) / p50_ms, quality[name], stages_ms))
    return Benchmark(width, height, threads, psnr_db(scene.speckled), rows)
