"""Tints, colour flow and colour maps, on RGB pictures of 8 bits."""

import cv2
import numpy as np
from numpy.random import Generator

from ....engines.pixels.arrays import Pixels
from ....stream.simulation.fields import log_uniform, smooth_noise

_RAMP = np.linspace(0, 1, 256)[:, None]
_TINTS = ((1.15, 0.9, 0.6), (1, 0.85, 0.6), (0.65, 0.82, 1), (0.92, 0.9, 1.1), (1, 0.93, 0.82), (0.8, 1, 1))
_MAPS = (cv2.COLORMAP_JET, cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW, cv2.COLORMAP_PARULA)


def _palette(colours: Pixels) -> Pixels:
    return np.asarray((255 * colours).clip(0, 255).astype(np.uint8)[:, None])


GREY = _palette(_RAMP * np.ones(3))


def random_tint(rng: Generator) -> Pixels:
    """A palette that runs from black to white, or to a colour."""
    gains = np.array(_TINTS[rng.integers(len(_TINTS))]) * rng.uniform(0.92, 1.08, 3)
    if rng.random() < 0.15:
        gains = rng.uniform(0.5, 1.15, 3)
    return _palette(_RAMP * gains if rng.random() < 0.6 else _RAMP ** (1 / gains))


def contrast_tint(rng: Generator) -> Pixels:
    """Most often gold."""
    if rng.random() < 0.3:
        return _palette(_RAMP * _TINTS[rng.integers(3)])
    return _palette(_RAMP * rng.uniform((1, 0.65, 0.2), (1.5, 0.95, 0.6)) - (0, 0, rng.uniform(0, 0.2)))


def painted(greys: Pixels, palette: Pixels) -> Pixels:
    return cv2.cvtColor(greys, cv2.COLOR_GRAY2RGB) if palette is GREY else cv2.applyColorMap(greys, palette)


def add_flow(rng: Generator, picture: Pixels) -> None:
    """Colour or power Doppler, in place."""
    size = log_uniform(rng, 5, 60) * rng.uniform((0.6, 0.6), (1.5, 4))
    speed = smooth_noise(rng, picture.shape[:2], *size)
    levels = cv2.add(speed * 50, 128.0, dtype=cv2.CV_8U)
    fast = abs(2 * _RAMP - 1)
    towards = np.hstack([0.4 + fast, 1.6 * fast - 0.5, 0 * fast])
    is_power = rng.random() < 0.3
    palette = _palette(np.where((_RAMP > 0.5) | is_power, towards, towards[:, ::-1]))
    cv2.copyTo(painted(levels, palette), (abs(speed) > rng.uniform(0, 1.5)).astype(np.uint8), picture)


def add_stiffness(rng: Generator, picture: Pixels) -> None:
    """A see-through map, in place. Soft tissue may give it one colour all over."""
    stiffness = smooth_noise(rng, picture.shape[:2], *log_uniform(rng, 10, 70) * rng.uniform(0.8, 1.5, 2))
    middle = rng.choice([rng.uniform(0, 50), rng.uniform(0, 255)])
    levels = cv2.add(stiffness * log_uniform(rng, 3, 80), float(middle), dtype=cv2.CV_8U)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, _MAPS[rng.integers(len(_MAPS))]), cv2.COLOR_BGR2RGB)
    opacity = rng.uniform(0.22, 0.85)
    picture[:] = cv2.addWeighted(picture, 1 - opacity, colours, opacity, 0)
