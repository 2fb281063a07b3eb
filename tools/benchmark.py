"""Speed and quality of engines and their peers, on one simulated scan in one run."""

import time
from collections.abc import Callable, Sequence

import cv2
import msgspec
import numpy as np

from ..engines.arrays import Pixels
from ..engines.settings import Settings
from ..stream.simulation.anatomy import random_tissue
from ..stream.simulation.probe import Probe
from ..stream.simulation.scanner import Processing, scan

TURN_S = 0.1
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
    psnr_db: float


class Benchmark(msgspec.Struct, frozen=True):
    width: int
    height: int
    threads: int
    input_psnr_db: float
    methods: list[Method]


def run_benchmark(engines: Sequence[Settings], width: int, height: int, threads: int, rounds: int) -> Benchmark:
    cv2.setNumThreads(threads)
    despecklers = [settings.despeckler() for settings in engines]
    methods = {f"{engine.engine} ({engine.runtime})": engine for engine in despecklers} | PEERS
    rng = np.random.default_rng(7)
    scene = scan(rng, random_tissue(rng, height, width), Probe(1.1, 2.2), Processing(smoothing_px=0.5))

    def psnr_db(image: Pixels) -> float:
        return cv2.PSNR(image.astype(np.float32), scene.truth, 255)

    quality = {name: psnr_db(method(scene.speckled)) for name, method in methods.items()}  # also the warm-up
    times_ms: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(rounds):  # in turns, so that a busy moment cannot single one method out
        for name, method in methods.items():
            turn_ends = time.perf_counter() + TURN_S
            while (start := time.perf_counter()) < turn_ends:
                method(scene.speckled)
                times_ms[name].append(1000 * (time.perf_counter() - start))
    rows = []
    for name, times in times_ms.items():
        p50_ms, p95_ms = np.percentile(times, [50, 95]).tolist()
        rows.append(Method(name, p50_ms, p95_ms, float(np.median(times_ms[NLM])) / p50_ms, quality[name]))
    return Benchmark(width, height, threads, psnr_db(scene.speckled), rows)
