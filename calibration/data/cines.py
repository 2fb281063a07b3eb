"""Simulated cines: a scene that moves and is renewed, as a scanner and a recorder pass it on."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels
from ...engines.runtimes.memory.motion import Pyramid, find_motion
from ...stream.simulation.fields import log_uniform, smooth_noise
from ...stream.simulation.scanner import Processing, Scan
from .events import draw_events
from .movement import tissue_places
from .scenes import SCENE_PX, SCREEN_FURNITURE_SHARE, Renewals, local_grain, screen_furniture, white_noise

UNEVEN_TIMING_SHARE = 0.25
FROZEN_SPECKLE_SHARE = 0.08  # a probe that is held still, where only the noise changes
UNEVENTFUL_SHARE, DRIFTING_SHARE = 0.25, 0.3
NOISY_SHARE, PERSISTENCE_SHARE, COMPRESSED_SHARE = 0.12, 0.25, 0.25
HOLES_SHARE = 0.15
LEAST_GRAIN = 4.0  # in grey levels, so that a valve shows in black blood

SceneMaker = Callable[[Generator, Renewals], Scan]


@dataclass(frozen=True)
class SimulatedCine:
    """The first three have a plane for each frame, and a last one for the scene at rest and without events."""

    speckled: Pixels
    truth: Floats  # in grey levels
    tissue: Pixels  # 0 or 255
    motion: Floats  # for each frame, as a runtime would find it, which is not quite how the tissue moved


def simulate_cine(rng: Generator, make_scene: SceneMaker, frames: int, events: float) -> SimulatedCine:
    times = _frame_times(rng, frames)
    is_frozen = rng.random() < FROZEN_SPECKLE_SHARE
    correlation = 1.0 if is_frozen else _speckle_correlation(rng)
    scene = make_scene(rng, (1 - correlation ** np.diff(times)).tolist())
    speckled, truth = _with_changes(rng, scene, times, events)

    for index, places in enumerate(tissue_places(rng, SCENE_PX, times * (0.1 if is_frozen else 1))):
        for planes in (speckled, truth):
            planes[index] = cv2.remap(planes[index], places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT_101)
    if rng.random() < PERSISTENCE_SHARE:
        persistence = rng.uniform(0.15, 0.65)
        for planes in (speckled, truth):  # the scanner's own lag is part of its picture, and is not undone
            for before, now in pairwise(planes):
                now += persistence * (before - now)
    if is_frozen or rng.random() < NOISY_SHARE:
        speckled += white_noise(rng, truth, log_uniform(rng, 1, 10))
    stored = _compressed(rng, speckled) if rng.random() < COMPRESSED_SHARE else Processing().store(speckled)

    stored, truth = np.concatenate([stored, [scene.speckled]]), np.concatenate([truth, [scene.truth]])
    tissue = np.full(stored.shape, 255, np.uint8)
    if rng.random() < SCREEN_FURNITURE_SHARE:
        for where, grey in screen_furniture(rng):
            stored[:, where] = truth[:, where] = grey
            tissue[:, where] = 0
    if rng.random() < HOLES_SHARE:  # as Doppler and moving graphics leave them
        for plane in tissue:
            plane[smooth_noise(rng, plane.shape, 24, 24) > 1.6] = 0
    motion = _found_motion(stored[:frames], tissue[:frames])
    return SimulatedCine(stored, truth.clip(0, 255).astype(np.float16), tissue, motion)


def _frame_times(rng: Generator, frames: int) -> Floats:
    """A step of 0 is a frame that a grabber repeats, and one over 1 follows dropped frames."""
    steps = np.ones(frames - 1)
    if rng.random() < UNEVEN_TIMING_SHARE:
        steps = rng.choice([0, 0, 1, 1, 1, 1, 1, 2, 2, 3, 5], frames - 1)
    return np.cumsum([0.0, *steps])


def _speckle_correlation(rng: Generator) -> float:
    """From one frame to the next. Real clips have 0.4 to 0.9, and blood has none."""
    return rng.uniform(0, 0.4) if rng.random() < 0.3 else rng.uniform(0.4, 0.97)


def _with_changes(rng: Generator, scene: Scan, times: Floats, events: float) -> tuple[Floats, Floats]:
    """The pictures and their truths, with all that changes in the tissue. Adding grey levels multiplies the echo."""
    pictures = np.stack([scene.speckled, *scene.later], dtype=np.float32)
    grain = local_grain(scene)
    deviations = np.stack(draw_events(rng, SCENE_PX, times, 0 if rng.random() < UNEVENTFUL_SHARE else events))
    added = deviations * np.maximum(grain, LEAST_GRAIN)
    if rng.random() < DRIFTING_SHARE:  # a sweep brings other tissue into the plane, and the gain may change
        size_px, pace = log_uniform(rng, 10, 120), log_uniform(rng, 0.1, 0.8)
        one, other = (smooth_noise(rng, grain.shape, size_px, 1.5 * size_px) for _ in range(2))
        turns = (pace * times[:, None, None]).astype(np.float32)
        added += log_uniform(rng, 0.2, 1.2) * grain * (np.sin(turns) * one + (1 - np.cos(turns)) * other)
    added = added.clip(-0.9 * scene.truth, 0.9 * (255 - scene.truth))
    return pictures + added, scene.truth + added


def _compressed(rng: Generator, frames: Floats) -> Pixels:
    """As video is: each frame is coded as its change from the one before, so small changes freeze and then jump."""
    codec = Processing(jpeg_quality=int(rng.integers(55, 96)))
    stored = [codec.store(frames[0])]
    for frame in frames[1:]:
        change = frame - stored[-1]
        within_range = change.clip(-128, 127)
        coding_error = codec.store(within_range + 128) - (within_range + 128)
        stored.append(Processing().store(frame + coding_error))
    return np.stack(stored)


def _found_motion(frames: Pixels, tissue: Pixels) -> Floats:
    pyramids = [Pyramid.of(frame / np.float32(255), mask) for frame, mask in zip(frames, tissue, strict=True)]
    motions = [find_motion(now, before) for before, now in pairwise(pyramids)]
    return np.stack([np.zeros_like(motions[0]), *motions])
