"""M-mode and Doppler spectra, as scanners draw them. Time runs to the right, and greys are from 0 to 255."""

import cv2
import numpy as np
from numpy.random import Generator

from ....engines.pixels.arrays import Floats, Pixels
from ....stream.simulation.fields import blur, log_uniform, smooth_noise


def draw_strip(rng: Generator, scan: Pixels, width: int, height: int, *, is_alone: bool) -> Pixels:
    """M-mode of what does not move looks like a probe in air, so only the picture beside it can tell."""
    swing = log_uniform(rng, 0.03 if is_alone else 0.008, 0.14)
    # Many are drawn from fewer lines than the screen has columns.
    columns = min(width, 640) if rng.random() < 0.6 else int(width / rng.uniform(1.3, 6)) + 8
    rows = min(height, 400)
    kind = rng.random()
    if kind < 0.42:
        strip = _m_mode(rng, scan, columns, rows, swing)
    elif kind < 0.62:
        strip = _heart_walls(rng, columns, rows, swing)
    else:
        strip = _spectrum(rng, columns, rows)
    strip = cv2.resize(strip.astype(np.float32), (width, height))
    if rng.random() < 0.35:  # a sweep overwrites the last one, behind a black bar
        at = int(rng.integers(width))
        strip = np.roll(strip, at, 1)
        strip[:, at : at + int(log_uniform(rng, 2, 30))] = 0
    if rng.random() < 0.15:  # the first sweep is not yet through, or has not yet scrolled across
        drawn = int(width * log_uniform(rng, 0.4 if is_alone else 0.12, 0.9))
        if rng.random() < 0.7:
            strip[:, drawn:] = 0
        else:
            strip[:, :-drawn] = 0
    if rng.random() < 0.3:  # marks of time and depth
        strip[:: int(rng.integers(12, 50)), :: int(rng.integers(20, 120))] = 255
    return np.asarray(strip.clip(0, 255), np.uint8)


def _bell(offset: Floats, width: float | Floats) -> Floats:
    return np.asarray(np.exp(-np.minimum(np.square(offset / width, dtype=np.float32), 30)))


def _beats(rng: Generator, width: int) -> Floats:
    """The phase of the heart or the breath in each column, from 0 to 1."""
    rate = log_uniform(rng, 1.7, 10) / width * (1 + 0.08 * smooth_noise(rng, (1, width), 1, width / 4)[0])
    return np.asarray((np.cumsum(rate) + rng.random()) % 1, np.float32)


def _wave(rng: Generator, phase: Floats, signs: tuple[int, ...] = (-1, 1)) -> Floats:
    """A few swings in each beat, with a peak of 1."""
    if len(signs) == 2 and rng.random() < 0.25:  # breathing, or a wall that moves evenly
        return np.asarray(np.sin(2 * np.pi * (phase + rng.random())))
    wave: Floats = np.zeros_like(phase)
    for _ in range(rng.integers(1, 4)):
        after = (phase - rng.random() + 0.5) % 1 - 0.5
        spread = log_uniform(rng, 0.03, 0.2) * np.where(after > 0, log_uniform(rng, 0.7, 3), 1)
        wave += rng.choice(signs) * rng.uniform(0.3, 1) * _bell(after, spread)
    return np.asarray(wave / np.abs(wave).max(initial=1e-3))


def _moved(rng: Generator, depth: Floats, phase: Floats, swing: float) -> Floats:
    """For each pixel, the depth at which its tissue rests. The layers beat together, or each in its own way."""
    moved = np.repeat(depth, len(phase), 1)
    wave = _wave(rng, phase)
    are_together = rng.random() < 0.5
    for _ in range(rng.integers(2, 5)):
        layer = _bell(depth - rng.uniform(0.2, 0.9), rng.uniform(0.12, 0.5))
        moved += swing * layer * (rng.choice([1, 1, -1]) * wave if are_together else _wave(rng, phase))
    return moved


def _pulsing(rng: Generator, height: int, phase: Floats) -> Floats:
    """A gain that repeats with each beat, as walls and valves swing into the beam and out of it."""
    moments = 64
    coarse = smooth_noise(rng, (height, moments), height / rng.uniform(3, 12), rng.uniform(8, 24))
    fine = smooth_noise(rng, (height, moments), rng.uniform(3, 25), rng.uniform(2, 10))
    depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    beat = (rng.uniform(0.2, 1) * coarse + rng.uniform(0.1, 0.7) * fine) * np.clip(4 * depth - rng.random(), 0, 1)
    return np.asarray(np.exp(np.minimum(beat, 1))[:, (phase * (moments - 1)).astype(int)], np.float32)


def _heart_walls(rng: Generator, width: int, height: int, swing: float) -> Floats:
    """Walls, chambers and valves, whose speckle is renewed as they slide through the beam."""
    phase = _beats(rng, width)
    depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    rows = _moved(rng, depth, phase, swing) * np.float32(height)
    layers = rng.integers(5, 14)
    is_blood = (np.arange(layers) % 2 == 1) & (rng.random(layers) < 0.75)
    greys = np.where(is_blood, rng.uniform(-30, 40, layers), rng.uniform(60, 220, layers))
    profile = greys[np.searchsorted(np.sort(rng.random(layers - 1)), depth)].astype(np.float32)
    profile = blur(profile, height * log_uniform(rng, 0.003, 0.03), 0.1)
    along = rng.uniform(1.5, 5), log_uniform(rng, 2, 60)
    echo = np.hypot(smooth_noise(rng, (height, width), *along), smooth_noise(rng, (height, width), *along))
    resting = profile + np.float32(rng.uniform(12, 45)) * np.log(echo + 0.03)
    columns = np.tile(np.arange(width, dtype=np.float32), (height, 1))
    strip: Floats = cv2.remap(resting, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT_101)
    for _ in range(rng.choice([0, 1, 1, 2])):
        opening = np.tanh(rng.uniform(0.5, 4) * _wave(rng, phase)) * rng.uniform(0.03, 0.15)
        leaflet = (depth - rng.uniform(0.3, 0.7) - opening).astype(np.float32)
        strip += rng.uniform(60, 180) * _bell(leaflet, rng.uniform(0.004, 0.02))
    if rng.random() < 0.35:
        strip *= _pulsing(rng, height, phase)
    return np.asarray(strip * log_uniform(rng, 0.5, 1.2), np.float32)


def _m_mode(rng: Generator, scan: Pixels, width: int, height: int, swing: float) -> Floats:
    """One line of a scan, whose layers move in depth and slide a little across the beam."""
    phase = _beats(rng, width)
    depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    moved = _moved(rng, depth, phase, swing)
    slide = log_uniform(rng, 0.5, 50) * (_wave(rng, phase) + 0.4 * smooth_noise(rng, (1, width), 1, width / 8))
    across = rng.uniform(0.35, 0.65) * scan.shape[1] + slide * (0.2 + depth)
    if rng.random() < 0.15:  # below the pleura, a sliding lung looks like sand
        in_lung = depth > rng.uniform(0.2, 0.5)
        across += in_lung * 6 * smooth_noise(rng, (height, width), 6, log_uniform(rng, 1, 4))
    down = (rng.uniform(0, 0.25) + moved * rng.uniform(0.45, 0.9)) * len(scan)
    places = (across.astype(np.float32), down.astype(np.float32))
    strip = cv2.remap(scan, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT_101).astype(np.float32)
    strip *= rng.uniform(110, 255) / max(float(np.percentile(strip[::4, ::4], 98)), 20)
    for _ in range(rng.choice([0, 1, 2, 3])):  # chambers, some with a valve in them
        middle = rng.uniform(0.2, 0.8)
        strip *= 1 - rng.uniform(0.7, 1) * _bell(np.square((moved - middle) / rng.uniform(0.04, 0.18)), 1)
        if rng.random() < 0.4:
            leaflet = (depth - middle - rng.uniform(0.03, 0.15) * _wave(rng, phase)) * height
            strip += rng.uniform(60, 200) * _bell(leaflet, rng.uniform(1, 4))
    if rng.random() < 0.55:
        strip *= _pulsing(rng, height, phase)
    grain = smooth_noise(rng, (height, width), rng.uniform(0.8, 2.5), log_uniform(rng, 0.8, 10))
    return np.asarray(strip * (1 + log_uniform(rng, 0.03, 0.35) * grain) + log_uniform(rng, 0.5, 12) * grain)


def _spectrum(rng: Generator, width: int, height: int) -> Floats:
    signs = ((1,), (-1,), (-1, 1))[rng.integers(3)]  # flow towards the probe, away from it, or both
    baseline = np.clip(0.5 + 0.3 * np.mean(signs) + rng.normal(0, 0.1), 0.05, 0.95)
    speed = baseline - np.linspace(0, 1, height, dtype=np.float32)[:, None]
    wave = _wave(rng, _beats(rng, width), signs)
    is_sparse = rng.random() < 0.35  # the brief peaks of an artery at rest, on black
    peak = rng.uniform(0.2, 0.65) * (wave**3 if is_sparse else wave)
    peak += (0 if is_sparse else rng.uniform(0, 0.2)) * np.mean(signs)
    peak += 0.012 * rng.standard_normal(width)
    if rng.random() < 0.4:  # tissue and plug flow have one speed at a time, and leave a dark window below it
        power = _bell(speed - peak, rng.uniform(0.02, 0.09) + 3 * abs(np.gradient(peak)))
    else:
        share = speed / np.where(abs(peak) < 0.02, 0.02, peak)
        below_peak = np.clip((1.1 - share) * rng.uniform(3, 10), 0, 1)
        slope = 1 + rng.uniform(-0.6, 0.4) * share
        power = np.where(share > 0, below_peak, 0) * slope
    floor = log_uniform(rng, 0.002, 0.22)
    wall_clutter = rng.choice([0, rng.uniform(0, 0.8)]) * _bell(speed, 0.04)
    power = power * rng.uniform(0.5, 1) if is_sparse else power + floor + wall_clutter
    noise = smooth_noise(rng, (height, width), log_uniform(rng, 0.8, 4), log_uniform(rng, 0.6, 3))
    strip = rng.uniform(90, 240) * power * (1 + rng.uniform(0.1, 0.45) * noise) - rng.uniform(0, 25)
    strip = blur(strip.astype(np.float32), 0.5, 0.5)
    row = round(baseline * (height - 1))
    strip[row : row + rng.integers(1, 3)] = rng.choice([0, 150, 255])
    return strip
