"""How simulated tissue moves on the screen: with the probe, with breath and pulse, and sliding past its neighbours."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats
from ...stream.simulation.fields import log_uniform, smooth_noise

STILL_SHARE = 0.15
SPEEDS_PX = (0.15, 5.0)  # for each frame
MOST_SHIFT_PX, MOST_STRAIN = 24, 0.15

Course = Callable[[float], float]


def tissue_places(rng: Generator, side_px: int, times: Floats) -> list[Floats]:
    """For each time, counted in frames from 0, the (x, y) in the tissue at rest that each pixel shows."""
    y, x = np.indices((side_px, side_px), np.float32)
    at_rest = x + np.complex64(1j) * y
    parts: list[tuple[Floats, Course]] = []
    if rng.random() > STILL_SHARE:
        speed_px = log_uniform(rng, *SPEEDS_PX)
        for pattern, chance in ((_shift, 0.9), (_shift, 0.5), (_bend, 0.7), (_pulse, 0.3), (_slide, 0.2)):
            if rng.random() < chance:
                field, farthest_px = pattern(rng, at_rest)
                course = _course(rng, speed_px * rng.uniform(0.3, 1), farthest_px)
                parts.append((field.astype(np.complex64), course))
    places = (at_rest + sum(field * course(time) for field, course in parts) for time in times.tolist())
    return [each.view(np.float32).reshape(side_px, side_px, 2) for each in places]


def _course(rng: Generator, speed_px: float, farthest_px: float) -> Course:
    """To and fro from 0, never faster than `speed_px`."""
    pace = max(speed_px / farthest_px, log_uniform(rng, 0.05, 0.9))  # in radians for each frame
    phase = rng.uniform(0, 2 * math.pi)
    return lambda time: speed_px / pace * (math.sin(pace * time + phase) - math.sin(phase))


# Each pattern gives a field of about unit size, as x + iy, and how far the tissue may go along it.


def _shift(rng: Generator, at_rest: Floats) -> tuple[Floats, float]:
    return np.full_like(at_rest, np.exp(1j * rng.uniform(0, 2 * math.pi))), MOST_SHIFT_PX


def _bend(rng: Generator, at_rest: Floats) -> tuple[Floats, float]:
    size_px = log_uniform(rng, 50, 250)
    across, down = (smooth_noise(rng, at_rest.shape, size_px, size_px) for _ in range(2))
    return 0.7 * (across + 1j * down), MOST_STRAIN * size_px / 2


def _pulse(rng: Generator, at_rest: Floats) -> tuple[Floats, float]:
    """The wall of an artery or a chamber."""
    radius_px = log_uniform(rng, 15, 80)
    outward = (at_rest - complex(*rng.uniform(0, len(at_rest), 2))) / radius_px
    return outward * np.exp(0.5 - 0.5 * abs(outward) ** 2), MOST_STRAIN * radius_px / 2


def _slide(rng: Generator, at_rest: Floats) -> tuple[Floats, float]:
    """A lung or a liver under the body wall."""
    along = np.exp(1j * rng.normal(0, 0.3))
    below_px = ((at_rest - complex(*rng.uniform(0, len(at_rest), 2))) / along).imag
    return along * np.clip(below_px / 2 + 0.5, 0, 1), MOST_SHIFT_PX
