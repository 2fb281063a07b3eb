"""A moving abdominal phantom. All the physics is done in advance, so a frame costs one warp."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels
from .anatomy import FLUID_DB, Tissue
from .probe import Beams, Echoes, Probe
from .scanner import Processing

HEIGHT, WIDTH = 480, 640
SPECKLE_PHASES = 32
SPECKLE_PERIOD_S, BREATH_PERIOD_S, PULSE_PERIOD_S = 2.0, 4.0, 0.8
_ARTERY = 420 + 330j
_ARTERY_RADIUS = 24


def _abdomen(rng: Generator) -> Tissue:
    tissue = Tissue.even(HEIGHT, WIDTH)
    tissue.texture(rng, 60, 0.8)
    tissue.scatter_db[:] -= 3
    tissue.layer(rng, 42, -3, 14)
    tissue.fibres(rng, 70, 0.12, 12, (45, 92))
    tissue.layer(rng, 104, 6, 16)
    tissue.layer(rng, 425, -5, 17)
    tissue.lesion(rng, 235 + 225j, 40, FLUID_DB, wall_db=7, shadow_db=-5)
    tissue.lesion(rng, 250 + 247j, 5, 50, shadow_db=20)
    tissue.lesion(rng, _ARTERY, _ARTERY_RADIUS, FLUID_DB, wall_db=14, elongation=0)
    tissue.lesion(rng, 400 + 190j, 24, -7)
    tissue.lesion(rng, 165 + 350j, 19, 7)
    for centre, radius in ((325 + 165j, 7), (330 + 300j, 10), (480 + 255j, 6), (295 + 375j, 5), (520 + 345j, 8)):
        tissue.lesion(rng, centre, radius, -26)
    for centre in (350 + 235j, 364 + 247j, 455 + 215j):
        tissue.lesion(rng, centre, 2, 24)
    return tissue


class Phantom:
    def __init__(self, width: int = WIDTH, height: int = HEIGHT) -> None:
        rng = np.random.default_rng(4)
        beams = Beams(Probe(1.1, 2.1, apex_px=170, half_angle=0.52, pitch_px=1.25, noise_db=-32), HEIGHT, WIDTH)
        echoes = Echoes(_abdomen(rng), beams)
        processing = Processing(range_db=58, level=0.55, gamma=1.25, smoothing_px=0.4)
        # Turning between two independent echoes is what tissue drifting through the plane looks like.
        (one,), (other,) = echoes.fields(rng), echoes.fields(rng)
        turns = np.arange(SPECKLE_PHASES) * 2 * math.pi / SPECKLE_PHASES
        images_db = (echoes.detect_db([one * math.cos(turn) + other * math.sin(turn)]) for turn in turns)
        self._phases = [processing.store(processing.grey(processing.filter(image))) for image in images_db]

        self._at_rest = beams.screen_map()
        y, x = np.indices((HEIGHT, WIDTH), np.float32)
        # Breathing slides the organs under a still body wall, and stops short of the last samples.
        depth = self._at_rest[..., 1] / len(self._phases[0])
        sliding = np.clip((depth - 0.2) * 8, 0, 1) * np.clip((1 - depth) * 5, 0, 1)
        self._breath: Floats = np.stack([9 * sliding, 5 * sliding], -1)
        outward = np.stack([x - _ARTERY.real, y - _ARTERY.imag], -1) / _ARTERY_RADIUS
        self._pulse: Floats = -3 * outward * np.exp(-0.25 * (outward**2).sum(-1, keepdims=True))
        self._at_rest, self._breath, self._pulse = (
            cv2.resize(each, (width, height)) for each in (self._at_rest, self._breath, self._pulse)
        )

    def frame(self, time_s: float) -> Pixels:
        breath = math.sin(2 * math.pi * time_s / BREATH_PERIOD_S)
        pulse = math.sin(math.pi * time_s / PULSE_PERIOD_S) ** 6
        places = cv2.scaleAdd(self._breath, breath, self._at_rest)
        cv2.scaleAdd(self._pulse, pulse, places, places)
        phase = int(time_s / SPECKLE_PERIOD_S * SPECKLE_PHASES) % SPECKLE_PHASES
        return np.asarray(cv2.remap(self._phases[phase], places, None, cv2.INTER_LINEAR))
