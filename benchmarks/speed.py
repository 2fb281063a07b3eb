"""The step's speed on one thread, beside OpenCV's non-local means."""

import time

import cv2
import numpy as np
from footage import BIG_AREA, LIVER, TINTED, big_screen, resized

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
    despeckle = Despeckler(threads=1)
    for name, frames, area in (
        ("Liver, 640×480 grey", resized(LIVER, (640, 480)), np.s_[:]),
        ("Liver on a 1080p screen", big_screen(LIVER), (*BIG_AREA, 1)),
        ("Tinted lung on a 1080p screen", big_screen(TINTED), (*BIG_AREA, 1)),
    ):
        geometry = despeckle.cine().step(frames[0]).geometry
        rounds_ms = []
        for _ in range(5):
            start = time.perf_counter()
            count = sum(1 for _ in despeckle.video(frames))
            middle = time.perf_counter()
            PEERS[NLM](frames[0][area].copy())
            rounds_ms.append((1000 * (middle - start) / count, 1000 * (time.perf_counter() - middle)))
        ours_ms, nlm_ms = np.median(rounds_ms, 0)
        yield name, f"{geometry.scale:g}", f"{ours_ms:.1f}", f"{nlm_ms / ours_ms:.0f}"
