"""Simulated scanners, to calibrate to."""

import msgspec
import numpy as np
from samples import save_halving_network

from unspeckle.engines.masks.regions import Box
from unspeckle.engines.scanner.file import Measurements, Scanner
from unspeckle.stream.simulation.anatomy import random_tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan

# Training draws axial sizes up to 2.6 px, lateral ones up to 7 px, and ranges of 40 to 80 dB.
SCANNERS = {
    "usual": (Probe(1.2, 2.4), Processing(smoothing_px=0.5)),
    "coarse": (Probe(3.6, 8.5), Processing(range_db=50)),
    "harsh": (Probe(3.2, 3.6), Processing(range_db=30, level=0.6)),
    "upright": (Probe(5.5, 1.0), Processing(range_db=45)),
}


def scenes(name, count, seed=0, height=256, width=256):
    rng = np.random.default_rng([seed, 99])
    return [scan(rng, random_tissue(rng, height, width), *SCANNERS[name]) for _ in range(count)]


def save_clip(path, name, count=14, **size):
    np.save(path, [scene.speckled for scene in scenes(name, count, **size)])
    return path


def save_scanner_file(folder, width, height):
    """It fits any speckle at that size, and its network shows plainly where it is applied."""
    measured = Measurements(width, height, Box(0, 0, width, height), [], [], 0, 0, 0, [], [], [(0.01, 9), (0.01, 9)])
    network = save_halving_network(folder / "half.onnx").read_bytes()
    (folder / "scanner.json").write_bytes(msgspec.json.encode(Scanner(1, measured, {}, network)))
    return folder / "scanner.json"
