"""Training pairs: a speckled picture, and what it should become."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from ..engines.arrays import Floats
from ..stream.simulation.anatomy import random_tissue
from ..stream.simulation.fields import log_uniform, smooth_noise
from ..stream.simulation.scanner import Processing, Scan, random_probe, random_processing, scan, vendor_processing
from .grain import draw_grain, skewed

SCENE_PX = 256
FAINTEST_ANATOMY = 0.6
USUAL_SKEW = 0.15
VENDOR_SHARE = 0.25
ENLARGED_SHARE = 0.3
GRABBER_NOISE_SHARE = 0.08
ALREADY_SMOOTH_SHARE = 0.02
SCREEN_FURNITURE_SHARE = 0.15


def training_scene(rng: Generator, grains: Sequence[Floats] = (), real_grain_share: float = 0.0) -> Scan:
    if grains and rng.random() < real_grain_share:
        scene = _with_real_grain(rng, grains)
    else:
        scene = vendor_scene(rng) if rng.random() < VENDOR_SHARE else raw_scene(rng)
    if rng.random() < ALREADY_SMOOTH_SHARE:
        scene = Scan(Processing().store(scene.truth), scene.truth)
    elif rng.random() < GRABBER_NOISE_SHARE:
        noise = rng.standard_normal(scene.truth.shape, np.float32) * log_uniform(rng, 1, 8)
        scene = Scan(Processing().store(scene.speckled + noise * np.minimum(1, scene.truth / 16)), scene.truth)
    if rng.random() < SCREEN_FURNITURE_SHARE:
        _add_furniture(rng, scene)
    return scene


def raw_scene(rng: Generator) -> Scan:
    """As research scanners and simulators give it."""
    return scan(rng, random_tissue(rng, SCENE_PX, SCENE_PX), random_probe(rng), random_processing(rng))


def vendor_scene(rng: Generator) -> Scan:
    """Through a vendor's filters, and at times as video that was compressed and then enlarged."""
    scene = scan(rng, random_tissue(rng, SCENE_PX, SCENE_PX), random_probe(rng), vendor_processing(rng))
    if rng.random() < ENLARGED_SHARE:
        part, how = int(SCENE_PX / rng.uniform(1.1, 1.7)), int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
        speckled, truth = (
            cv2.resize(image[-part:, :part], (SCENE_PX, SCENE_PX), interpolation=how)
            for image in (scene.speckled, scene.truth)
        )
        return Scan(speckled, truth)
    return scene


def _with_real_grain(rng: Generator, grains: Sequence[Floats]) -> Scan:
    axial_px, processing = rng.uniform(0.6, 1.5), random_processing(rng)
    probe = replace(
        random_probe(rng), axial_px=axial_px, lateral_px=axial_px * rng.uniform(1, 2), looks=1, pitch_px=1.0
    )
    truth = scan(rng, random_tissue(rng, SCENE_PX, SCENE_PX), probe, processing).truth
    # Structure that barely stands out from the grain is what a network must practise on.
    truth = truth.mean() + (truth - truth.mean()) * np.float32(log_uniform(rng, FAINTEST_ANATOMY, 1))
    grain = skewed(draw_grain(rng, grains[int(rng.integers(len(grains)))], truth.shape), rng.normal(USUAL_SKEW, 0.2))
    grain *= log_uniform(rng, 0.7, 1.8) * (1 + 0.15 * smooth_noise(rng, truth.shape, 48, 48))
    return Scan(processing.store(truth + faded(grain, truth)), truth)


def faded(grain: Floats, truth: Floats) -> Floats:
    """Grain fades towards black and white."""
    return np.asarray(grain * np.minimum(1, np.minimum(truth, 255 - truth) / (2.5 * grain.std())))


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
