"""Picture quality: on an outside test set, and on simulated scanners and screens whose truth is known."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from footage import real
from real_screens import FORMS, real_screens
from running import COMMAND
from scanners import save_clip, scenes
from screens import compose, score
from strips import KINDS, LAYOUTS, score_strips, strip_cine

from unspeckle import Despeckler
from unspeckle.engines.catalogue import DEFAULT_STRENGTH, ENGINES
from unspeckle.stream.simulation.anatomy import random_tissue
from unspeckle.stream.simulation.probe import Beams, Echoes, Probe
from unspeckle.stream.simulation.scanner import Processing

PROCESSING = Processing(smoothing_px=0.5)
REPLAY = [*COMMAND, "replay", "{src}", "-o", "{dst}", "--threads=1"]
NLM_PROGRAM = """
import cv2, pathlib, sys
source, output = map(pathlib.Path, sys.argv[1:])
output.mkdir(exist_ok=True)
for path in source.iterdir():
    cv2.imwrite(output / path.name, cv2.fastNlMeansDenoising(cv2.imread(path, 0), None, 20, 7, 21))
"""
PEER_PROGRAM = """
import cv2, pathlib, sys
from unspeckle.calibration.evaluation.peers import PEERS
peer, setting = PEERS[sys.argv[1]], float(sys.argv[2])
source, output = map(pathlib.Path, sys.argv[3:])
output.mkdir(exist_ok=True)
for path in source.iterdir():
    cv2.imwrite(output / path.name, peer.run(cv2.imread(path, 0), setting))
"""
# Each is set to leave as much speckle as non-local means does.
PEER_SETTINGS = {"SRAD (time 35)": ("srad", "35"), "OBNLM (2.3 σ)": ("obnlm", "2.3")}


def _scored(script, command, cells):
    printed = subprocess.check_output([sys.executable, script, shlex.join(command)])
    return [cell.format_map(json.loads(printed.splitlines()[-1])) for cell in cells.values()]


def cines():
    cells = {
        "PSNR, dB": "{psnr_db:.2f}",
        "Texture left": "{texture_left:.2f}",
        "Boiling left": "{boiling_left:.2f}",
        "Riding cyst": "{riding_kept:.2f}",
        "Leaflet": "{leaflet_kept:.2f}",
        "Ghost": "{ghost:.2f}",
        "Sudden cyst": "{sudden_kept:.2f}",
    }
    yield "Options", *cells
    script = Path(os.environ["UNSPECKLE_YARDSTICK"]).with_name("cines.py")
    others = ("--no-temporal", "--engine prssd-large", "--engine prssd-fast")
    for options in ("", "--strength 1", *(f"--strength 1 {each}" for each in others)):
        yield f"`{options}`" if options else "None", *_scored(script, [*REPLAY, *options.split()], cells)


def yardstick():
    cells = {
        "PSNR, dB (×2, ×3)": "{psnr_db:.2f} ({psnr_x2_db:.2f}, {psnr_x3_db:.2f})",
        "Speckle left": "{speckle_left:.2f}",
        "Cyst, line, spot kept": "{cyst_kept:.2f}, {line_kept:.2f}, {spot_kept:.2f}",
        "Layers": "{layers_kept:.2f}",
        "False spots": "{false_spots}",
        "Gaps, and coherent ones": "{gaps_kept:.2f}, {coherent_gaps_kept:.2f}",
    }
    yield "Engine", "Strength", *cells

    def row(name, strength, command):
        return name, strength, *_scored(Path(os.environ["UNSPECKLE_YARDSTICK"]), command, cells)

    engines = [name for name in ENGINES if name not in ("none", "lprnn-enhanced", "ddpm-2", "mlnlm-local")]
    cases = [
        (f"`{engine}`", strength, [*REPLAY, f"--engine={engine}", f"--strength={strength}"])
        for engine, strength in [("prssd", DEFAULT_STRENGTH), *((name, 1) for name in engines)]
    ]
    cases.append(("OpenCV non-local means (20, 7, 21)", "", [sys.executable, "-c", NLM_PROGRAM, "{src}", "{dst}"]))
    for name, words in PEER_SETTINGS.items():
        cases.append((name, "", [sys.executable, "-c", PEER_PROGRAM, *words, "{src}", "{dst}"]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda case: row(*case), cases)


def masks():
    yield "Tissue", "Overlay pixels exact", "Of those on tissue", "Tissue filtered", "Pixels changed outside the image"
    scans = [cv2.imread(path, 0) for path in sorted(real("stills").rglob("*.png"))]
    for name, source in (("Simulated", ()), ("Real", scans)):
        *shares, outside = score(Despeckler(), (compose(1000 + seed, source) for seed in range(60)))
        yield name, *(f"{share:.2%}" for share in shares), outside


def real_screen_masks():
    yield "Form", "Screens", "With under 98% of the tissue filtered", "Tissue filtered", "Furniture", "Strips"
    despeckle, screens = Despeckler(), list(real_screens(real()))
    for form in FORMS:
        shown = [screen.in_form(form) for screen in screens]
        tissue, furniture, strip = np.transpose([each.score(despeckle.tissue(each.frame)) for each in shown])
        yield (
            form,
            len(shown),
            (tissue < 0.98).sum(),
            f"{tissue.mean():.2%}",
            f"{furniture.mean():.2%}",
            f"{strip.max():.2%}",
        )


def strips():
    yield "Layout", "Cines", "With a pixel of the strip changed", "Tissue filtered"
    scans = [cv2.imread(path, 0) for path in sorted(real("stills").rglob("*.png"))]
    for layout in LAYOUTS:
        cases = list(product(KINDS, (False, True), ((), scans)))
        cines = (
            strip_cine(1000 + seed, kind, layout, scrolls=scrolls, frames=32, scans=source)
            for seed, (kind, scrolls, source) in enumerate(cases)
        )
        spoilt, filtered = score_strips(Despeckler(), cines)
        yield layout.capitalize(), len(cases), spoilt, "" if layout == "alone" else f"{filtered:.1%}"


def temporal():
    yield "Case", "Result"
    rng, despeckle = np.random.default_rng(0), Despeckler(region="all")
    echoes = Echoes(random_tissue(rng, 254, 254), Beams(Probe(1.2, 2.4, noise_db=-80), 254, 254))
    (field,) = echoes.fields(rng)

    def frame(noise_db=-80, white=0, drawn=0):
        noise = cv2.GaussianBlur(rng.normal(size=field.shape), (1, 0), 0, sigmaY=1.2)
        image = PROCESSING.grey(
            PROCESSING.filter(echoes.detect_db([field + noise / noise.std() * 10 ** (noise_db / 20) / 2**0.5]))
        )
        return PROCESSING.store(image + rng.normal(0, white, image.shape) + drawn)

    def both(frames):
        return np.array(list(despeckle.video(frames)), float), np.array([*map(despeckle, frames)], float)

    for noise in ({"noise_db": -30}, {"noise_db": -20}, {"noise_db": -10}, {"white": 2}, {"white": 5}, {"white": 10}):
        with_it, without = both([frame(**noise) for _ in range(24)])
        share = np.diff(with_it[8:], axis=0).std() / np.diff(without[8:], axis=0).std()
        ((kind, level),) = noise.items()
        name = f"White noise of {level} grey levels" if kind == "white" else f"Receiver noise {-level} dB down"
        yield name, f"{share:.2f} of the flicker without a past"
    for radius, contrast in ((4, 60), (6, 30), (12, 15)):
        cyst = cv2.circle(np.zeros(field.shape[:2]), (128, 128), radius, 1, -1)
        with_it, without = both([frame(-20) for _ in range(8)] + [frame(-20, drawn=-contrast * cyst) for _ in range(8)])
        first, settled = (
            each[:8].mean(0)[cyst > 0].mean() - each[at][..., cyst > 0].mean()
            for each, at in ((with_it, 8), (without, 8))
        )
        yield (
            f"A new cyst of {2 * radius} px and {contrast} grey levels",
            f"{first / settled:.2f} of its contrast at once",
        )
    needles = [cv2.line(np.zeros(field.shape[:2]), (20, 20 + 6 * at), (230, 60 + 6 * at), 1, 2) for at in range(24)]
    with_it, without = both([frame(-20, drawn=80 * cv2.GaussianBlur(needle, (0, 0), 1)) for needle in needles])
    trails = [(with_it - without)[at][needles[at - 1] > 0].mean() for at in range(1, 24)]
    yield "Where a moving needle has just been", f"Off by {abs(np.mean(trails)):.2f} grey levels"


def calibration():
    yield "Simulated scanner", "Before", "After"
    for name in ("upright", "coarse"):
        with tempfile.TemporaryDirectory() as folder:
            clip, scanner = save_clip(Path(folder, "clip.npy"), name, 30), Path(folder, "scanner.json")
            subprocess.run(
                [*COMMAND, "calibrate", clip, "-o", scanner, "--minutes", "5"], check=True, capture_output=True
            )
            unseen = scenes(name, 16, seed=3)
            before, after = (
                np.mean([cv2.PSNR(np.float32(despeckle(scene.speckled)), scene.truth, 255) for scene in unseen])
                for despeckle in (Despeckler(strength=1), Despeckler(strength=1, scanner=scanner))
            )
            yield f"`{name}`", f"{before:.2f} dB", f"{after:.2f} dB"
