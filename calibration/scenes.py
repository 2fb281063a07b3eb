"""Training pairs: a speckled picture, and what it should become."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from ..engines.arrays import Floats
from ..stream.simulation.anatomy import random_tissue
from ..stream.simulation.fields import log_uniform, smooth_noise
from ..stream.simulation.scanner import Scan, random_probe, random_processing, scan
from .grain import draw_grain

SCENE_PX = 256
ALREADY_SMOOTH_SHARE = 0.02
SCREEN_FURNITURE_SHARE = 0.15


def training_scene(rng: Generator, grains: Sequence[Floats] = (), real_grain_share: float = 0.0) -> Scan:
    tissue, probe, processing = random_tissue(rng, SCENE_PX, SCENE_PX), random_probe(rng), random_processing(rng)
    if grains and rng.random() < real_grain_share:
        axial_px = rng.uniform(0.6, 1.5)
        probe = replace(probe, axial_px=axial_px, lateral_px=axial_px * rng.uniform(1, 2), looks=1, pitch_px=1.0)
        truth = scan(rng, tissue, probe, processing).truth
        grain = draw_grain(rng, grains[int(rng.integers(len(grains)))], truth.shape)
        grain *= log_uniform(rng, 0.7, 1.8) * (1 + 0.15 * smooth_noise(rng, truth.shape, 48, 48))
        grain *= np.minimum(1, np.minimum(truth, 255 - truth) / (2.5 * grain.std()))  # it fades towards black
        scene = Scan(processing.store(truth + grain), truth)
    else:
        scene = scan(rng, tissue, probe, processing)
    if rng.random() < ALREADY_SMOOTH_SHARE:
        scene = Scan(processing.store(scene.truth), scene.truth)
    if rng.random() < SCREEN_FURNITURE_SHARE:
        _add_furniture(rng, scene)
    return scene


def _add_furniture(rng: Generator, scene: Scan) -> None:
    """Flat panels and lettering, which must come through as they are and cast no halo."""
    panel, letters = (np.zeros(scene.speckled.shape, np.uint8) for _ in range(2))
    corners = rng.integers(-40, SCENE_PX + 40, (rng.integers(3, 7), 2)).astype(np.int32)
    cv2.fillPoly(panel, [corners], 1)
    for _ in range(rng.integers(0, 6)):
        text = "".join(map(chr, rng.integers(40, 123, rng.integers(1, 7))))
        cv2.putText(letters, text, rng.integers(0, SCENE_PX, 2).tolist(), 0, rng.uniform(0.35, 0.8), 255)
    for where, grey in ((panel > 0, int(rng.exponential(25)) % 256), (letters > 100, rng.integers(170, 256))):
        scene.speckled[where] = scene.truth[where] = grey
