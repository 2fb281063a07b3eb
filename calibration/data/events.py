"""What happens in a simulated cine beside the tissue's motion: valves, needles, and findings that come and go.

Without these a network learns that the past is always right, and smears or hides them.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats
from ...stream.simulation.fields import blur, log_uniform

STRONGEST = 12.0  # in deviations of the speckle
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Event:
    """Times are counted in frames."""

    outline: Callable[[float], Floats]  # its points at a time, as x + iy
    thickness_px: int  # 0 fills the outline
    contrast: float  # in deviations of the speckle
    presence: Callable[[float], float]  # from 0 to 1


def draw_events(rng: Generator, side_px: int, times: Floats, typical_count: float) -> list[Floats]:
    """For each time, what is added to the tissue, in deviations of its speckle."""
    kinds = (_leaflet, _needle, _passing_strand, *[_flying_line] * 3, *[_passing_blob] * 6)
    count = rng.poisson(typical_count * rng.exponential())
    events = [kinds[rng.integers(len(kinds))](rng, side_px, times[-1]) for _ in range(count)]
    softness_px = log_uniform(rng, 0.7, 2)
    return [blur(_drawn(events, side_px, time), softness_px, softness_px) for time in times.tolist()]


def _drawn(events: list[Event], side_px: int, time: float) -> Floats:
    bright, dark = np.zeros((2, side_px, side_px), np.uint8)  # OpenCV smooths lines in 8 bits only
    for event in events:
        if level := round(255 * min(abs(event.contrast) / STRONGEST, 1) * event.presence(time)):
            canvas = bright if event.contrast > 0 else dark
            points = event.outline(time) * 2**_SUBPIXEL_BITS
            vertices = [np.rint(np.stack([points.real, points.imag], 1)).astype(np.int32)]
            if event.thickness_px:
                cv2.polylines(canvas, vertices, False, level, event.thickness_px, cv2.LINE_AA, _SUBPIXEL_BITS)
            else:
                cv2.fillPoly(canvas, vertices, level, cv2.LINE_AA, _SUBPIXEL_BITS)
    return (bright.astype(np.float32) - dark) * np.float32(STRONGEST / 255)


def _anywhere(rng: Generator, side_px: int) -> complex:
    return complex(*rng.uniform(0, side_px, 2))


def _any_way(rng: Generator) -> complex:
    return cmath.rect(1, rng.uniform(0, 2 * math.pi))


def _curve(rng: Generator, length_px: float) -> Floats:
    """From 0, along the x axis."""
    along = np.linspace(0, 1, 9)
    return np.asarray(length_px * (along + 1j * rng.normal(0, 0.2) * along**2))


def _thickness_px(rng: Generator) -> int:
    return int(rng.choice([1, 1, 2, 2, 3, 4, 6]))


def _always(time: float) -> float:
    return 1.0


def _passing(rng: Generator, last_time: float) -> Callable[[float], float]:
    """It comes and goes at once, or over a few frames as it drifts through the plane."""
    stay = log_uniform(rng, 1, 16)
    middle = rng.uniform(1 - stay / 2, last_time + stay / 2)
    fading = 1e-3 if rng.random() < 0.5 else log_uniform(rng, 1, 8)
    return lambda time: min(max(0.5 + (stay / 2 - abs(time - middle)) / fading, 0), 1)


def _leaflet(rng: Generator, side_px: int, last_time: float) -> Event:
    hinge, shape = _anywhere(rng, side_px), _curve(rng, rng.uniform(25, 90)) * _any_way(rng)
    swing, pace, phase = rng.uniform(0.2, 0.9), log_uniform(rng, 0.15, 1.2), rng.uniform(0, 2 * math.pi)

    def outline(time: float) -> Floats:
        return hinge + shape * cmath.rect(1, swing * math.sin(pace * time + phase))

    return Event(outline, _thickness_px(rng), log_uniform(rng, 2, STRONGEST), _always)


def _flying_line(rng: Generator, side_px: int, last_time: float) -> Event:
    """A chord, a flap or a thin wall that moves on its own."""
    shape = _curve(rng, log_uniform(rng, 20, 200)) * _any_way(rng)
    middle = _anywhere(rng, side_px) + shape - shape.mean()
    velocity = log_uniform(rng, 1.5, 16) * _any_way(rng)
    contrast = log_uniform(rng, 1.8, 8) * rng.choice([1, 1, 1, -1])
    return Event(lambda time: middle + velocity * (time - last_time / 2), _thickness_px(rng), contrast, _always)


def _needle(rng: Generator, side_px: int, last_time: float) -> Event:
    tip, way, speed_px = _anywhere(rng, side_px), _any_way(rng), rng.uniform(-3, 8)

    def outline(time: float) -> Floats:
        return np.array([tip - way * side_px, tip + way * speed_px * (time - last_time / 2)])

    return Event(outline, int(rng.integers(1, 4)), log_uniform(rng, 2, STRONGEST), _always)


def _passing_strand(rng: Generator, side_px: int, last_time: float) -> Event:
    shape = _anywhere(rng, side_px) + _curve(rng, log_uniform(rng, 15, 120)) * cmath.rect(1, rng.normal(0, 0.6))
    contrast = log_uniform(rng, 2, 7) * rng.choice([1, 1, -1])
    return Event(lambda _: shape, _thickness_px(rng), contrast, _passing(rng, last_time))


def _passing_blob(rng: Generator, side_px: int, last_time: float) -> Event:
    """Each is strong enough to be told from chance in a single frame."""
    largest_px = rng.choice([9, 28])  # small ones are the hardest to tell
    radius_px, stretch = log_uniform(rng, 2.5, largest_px), math.exp(rng.normal(0, 0.25))
    turn = np.linspace(0, 2 * math.pi, 24, endpoint=False)
    ellipse = radius_px * (np.cos(turn) * stretch + 1j * np.sin(turn) / stretch) * _any_way(rng)
    shape = _anywhere(rng, side_px) + ellipse
    velocity = log_uniform(rng, 0.5, 10) * _any_way(rng) if rng.random() < 0.2 else 0
    contrast = max(0.6, 12 / radius_px) * log_uniform(rng, 1, 3.5) * rng.choice([1, 1, -1, -1, -1])
    return Event(lambda time: shape + velocity * (time - last_time / 2), 0, contrast, _passing(rng, last_time))
