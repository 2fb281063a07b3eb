"""The experiments of docs/papers.md that `unspeckle evaluate` does not cover.

python benchmarks/papers.py ablation|bm3d|residual|sampler SCANS [TEACHER]
"""

import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace
from scipy import stats

from unspeckle import Despeckler
from unspeckle.calibration.data.scans import load_scans
from unspeckle.calibration.evaluation import suites
from unspeckle.calibration.evaluation.stills import measure
from unspeckle.calibration.networks.on_frame import on_frame
from unspeckle.calibration.recipe import load_recipe
from unspeckle.calibration.training.devices import open_devices
from unspeckle.calibration.training.losses import NEPERS_PER_RANGE
from unspeckle.calibration.training.teacher import teacher_methods
from unspeckle.calibration.training.trainer import Trainer
from unspeckle.stream.simulation.anatomy import Tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan


def trained(recipe, folder):
    with open_devices("cpu", "fp32", 1) as devices:
        trainer = Trainer(recipe, load_scans(folder, "training"), None, devices)
        list(trainer.steps())
    return partial(on_frame, trainer.network.eval())


def report(name, method, cases, figures):
    score = measure(name, method, cases)
    print(f"{name:<28}", *(f"{figure} {score.mean(figure):.3f}" for figure in figures), flush=True)


def ablation(folder):
    cases = suites.on_scans("prssd", load_scans(folder, "held-out"))[-1].cases
    variants = {
        "all three terms": {},
        "the same, another seed": {"seed": 2},
        "no Rayleigh": {"rayleigh": 0},
        "no SSIM": {"ssim": 0},
        "no blind-spot L1": {"blind": 0},
        "Noise2Void": {"rayleigh": 0, "ssim": 0},
    }
    for name, changes in variants.items():
        recipe = replace(load_recipe("prssd-paper", width=8, steps=2000), **changes)
        report(name, trained(recipe, folder), cases, ("psnr_db", "ssim", "mean_shift"))


def bm3d(folder):
    """With the best of three σ for each image, chosen against the clean one."""
    from bm3d import bm3d

    scans = load_scans(folder, "held-out")
    cases = suites.on_scans("prssd", [scans[index * len(scans) // 12] for index in range(12)])[-1].cases
    rows = []
    for case in cases:
        rms = (case.image - case.reference).std()
        results = [
            *(bm3d(case.image / 255, k * rms / 255) * 255 for k in (1.6, 1.95, 2.4)),
            Despeckler("prssd-paper", strength=1, region="all")(case.image),
        ]
        rows.append([cv2.PSNR(np.float32(each).clip(0, 255), case.reference, 255) for each in results])
    print(
        "each σ, and prssd-paper:",
        np.mean(rows, 0).round(2),
        "best σ:",
        np.max(np.array(rows)[:, :3], 1).mean().round(2),
    )


def residual(folder):
    """Rayleigh noise has a mean of 1.91 deviations, and a skew of 0.63."""

    def describe(name, pairs, ratio_of):
        ratios = [ratio_of(given / 255, result / 255).ravel() for given, result in pairs]
        rows = [
            (
                each.mean() / each.std(),
                stats.skew(each),
                stats.kstest(each / np.sqrt(np.mean(each**2) / 2), "rayleigh")[0],
            )
            for each in ratios
        ]
        negative = np.mean([np.mean(given < result) for given, result in pairs])
        print(
            f"{name}: mean/sd, skew, KS distance {np.median(rows, 0).round(2)}; signed residual below 0 {negative:.2f}"
        )

    def in_patches(engine, cases):
        despeckle = Despeckler(engine, strength=1, region="all")
        results = ((case, despeckle(case.image)) for case in cases)
        return [(case.image[patch], result[patch]) for case, result in results for patch in case.patches]

    def amplitude(given, result):
        return np.exp((given - result) * NEPERS_PER_RANGE)

    scans = load_scans(folder, "held-out")
    raw = scan(np.random.default_rng(0), Tissue.even(256, 256), Probe(1, 2), Processing()).speckled
    describe("prssd, simulated raw speckle", [(raw, Despeckler(strength=1)(raw))], amplitude)
    noised = in_patches("prssd-paper", suites.on_scans("prssd", scans)[3].cases)
    describe(
        "prssd-paper, its own noise at 17.9 dB", noised, lambda given, result: (given + 1 / 255) / (result + 1 / 255)
    )
    real = suites.real(scans)[0].cases
    for engine in ("prssd", "prssd-paper"):
        describe(f"{engine}, real scans", in_patches(engine, real), amplitude)


def sampler(_, teacher):
    frame = suites.phantoms(1)[0].cases[0].image.repeat(2, 0).repeat(2, 1)[:480]
    methods = {"ddpm": Despeckler("ddpm", threads=1), "ddpm-4": Despeckler("ddpm-4", threads=1)}
    for despeckle in methods.values():
        despeckle(frame)
    for name, method in (methods | teacher_methods(teacher, 1, 1)).items():
        start = time.perf_counter()
        method(frame)
        print(f"{name}: {1000 * (time.perf_counter() - start):.0f} ms")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
