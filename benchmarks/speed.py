"""The step's speed on one thread, beside OpenCV's non-local means."""

import time

import cv2
import numpy as np
import psutil
from footage import BIG_AREA, LIVER, TINTED, big_screen, real, resized

from unspeckle import Despeckler
from unspeckle.engines.catalogue import ENGINES
from unspeckle.engines.settings import Settings
from unspeckle.tools.benchmark import NLM, PEERS, run_benchmark

STAGES = ("masks", "pre", "inference", "temporal")


def engines():
    yield "Method", "p50, ms", "Times faster than NLM", "Masks", "Preparing", "Engine", "Temporal stage"
    names = [name for name in ENGINES if name not in ("none", "lprnn-enhanced")]
    for row in run_benchmark([Settings(name, threads=1) for name in names], 640, 480, 1, 8).methods:
        stages = (f"{row.stages_ms[each]:.1f}" if row.stages_ms else "" for each in STAGES)
        yield row.name.partition(" (")[0], f"{row.p50_ms:.1f}", f"{row.times_nlm:.1f}", *stages


def screens():
    yield "Cine", "Working scale", "Mean, ms", "Times faster than NLM"
    cv2.setNumThreads(1)
    small = resized(LIVER, (640, 480))
    for name, frames, area, options in (
        ("Liver, 640×480 grey", small, np.s_[:], {}),
        ("The same with `temporal=False`", small, np.s_[:], {"temporal": False}),
        ("The same with memory, in FP32", small, np.s_[:], {"runtime": "openvino-fp32"}),
        ("Liver on a 1080p screen", big_screen(LIVER), (*BIG_AREA, 1), {}),
        ("Tinted lung on a 1080p screen", big_screen(TINTED), (*BIG_AREA, 1), {}),
    ):
        despeckle = Despeckler(threads=1, **options)
        geometry = despeckle.cine().step(frames[0]).geometry
        rounds_ms = [
            (_mean_ms(despeckle.cine(), frames), _mean_ms(PEERS[NLM], [frames[0][area].copy()])) for _ in range(5)
        ]
        ours_ms, nlm_ms = np.median(rounds_ms, 0)
        yield name, f"{geometry.scale:g}", f"{ours_ms:.1f}", f"{nlm_ms / ours_ms:.0f}"


def stills():
    """In one pass, so that each size is met for the first time."""
    yield "Stills", "Mean, ms", "Times faster than NLM", "Memory grew by, MB"
    cv2.setNumThreads(1)
    scans = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in sorted(real("stills").rglob("*.*"))]
    rng = np.random.default_rng(0)
    mixed = [scan[rng.integers(100) :, rng.integers(100) :].copy() for scan in scans]
    rng.shuffle(mixed)
    for name, images in (
        (f"{len(mixed)} real ones, cropped to {len({image.shape for image in mixed})} sizes", mixed),
        ("The same at 112×112", [cv2.resize(scan, (112, 112), interpolation=cv2.INTER_AREA) for scan in scans]),
    ):
        despeckle = Despeckler(threads=1)
        despeckle(images[0])
        memory_before = psutil.Process().memory_info().rss
        ours_ms = _mean_ms(despeckle, images)
        grown_mb = (psutil.Process().memory_info().rss - memory_before) >> 20
        areas = [_image_area(despeckle, image) for image in images[::4]]
        yield name, f"{ours_ms:.1f}", f"{_mean_ms(PEERS[NLM], areas) / ours_ms:.1f}", grown_mb


def _image_area(despeckle, image):
    mask = despeckle.cine().step(image).mask
    return image[mask.box.slices].copy() if mask else image


def _mean_ms(method, frames):
    start = time.perf_counter()
    for frame in frames:
        method(frame)
    return 1000 * (time.perf_counter() - start) / len(frames)
