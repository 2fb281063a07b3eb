"""Draws what scanners lay over their pictures, to teach the overlay network. Points are complex numbers, x + iy."""

import string
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from ....engines.pixels.arrays import Pixels
from ....stream.simulation.fields import log_uniform

_KINDS = {"text": 0.3, "calipers": 0.28, "outline": 0.12, "trace": 0.13, "cursor": 0.09, "scale": 0.08}
_LETTERS = list(string.ascii_letters + string.ascii_uppercase + 3 * string.digits + "   .,:;+-=/%()#<>*°")
_HEARTBEAT = ((0.2, 0.04, 4), (0.4, 0.015, 25), (0.44, 0.015, 8), (0.7, 0.07, 6))  # each wave's phase, width and height
_font = lru_cache(512)(ImageFont.truetype)


def draw_graphic(rng: Generator, size: int, fonts: Sequence[Path]) -> Pixels:
    """The coverage, 0 to 255, of one graphic on a square."""
    canvas = np.zeros((size, size), np.uint8)
    kind = list(_KINDS)[rng.choice(len(_KINDS), p=list(_KINDS.values()))]
    if kind == "text":
        return _text(rng, canvas, fonts)
    pen = _Pen(rng, canvas)
    start, end = (complex(*rng.uniform(0, size, 2)) for _ in range(2))
    if kind == "calipers":
        for point in (start, end):
            pen.marker(point)
            if rng.random() < 0.3:
                beside = point + complex(*rng.uniform((-16, -6), (8, 16)))
                cv2.putText(canvas, str(rng.integers(1, 5)), (int(beside.real), int(beside.imag)), 0, 0.35, 255)
        if rng.random() < 0.65:
            pen.path(np.array([start, end]), broken=rng.random() < 0.85)
    elif kind == "cursor":
        _draw_cursor(rng, pen, size, start)
    elif kind == "outline":
        pen.path(_outline(rng, start, end), broken=rng.random() < 0.35)
    elif kind == "trace":
        pen.path(_ecg(rng, size, start.imag), broken=False)
    else:
        _draw_scale(rng, pen, size, start)
    return canvas


def _draw_cursor(rng: Generator, pen: "_Pen", size: int, gate: complex) -> None:
    """The line along which M-mode or a spectrum is taken, and the two bars of its gate."""
    down = 1j * np.exp(1j * rng.choice([0, rng.uniform(-0.6, 0.6), rng.uniform(-0.6, 0.6)]))
    pen.path(gate + size * down * np.array([-1.5, 1.5]), broken=rng.random() < 0.4)
    if rng.random() < 0.6:
        for along in np.array([-1, 1]) * rng.uniform(3, 20):
            pen.path(gate + down * (along + 1j * np.array([-7, 7])), broken=False)


def _ecg(rng: Generator, size: int, baseline: float) -> Pixels:
    x = np.arange(size, dtype=float)
    phase = (x / rng.uniform(40, 200) + rng.random()) % 1
    waves = sum(rng.normal(0, 1.3 * tall) * np.exp(-(((phase - at) / wide) ** 2)) for at, wide, tall in _HEARTBEAT)
    noise = rng.normal(0, rng.uniform(0, 0.5), size)
    return np.asarray(x + 1j * (baseline + waves + noise))


def _draw_scale(rng: Generator, pen: "_Pen", size: int, start: complex) -> None:
    """A row of ticks: most often down the picture, or else across it or at a slant."""
    direction = rng.choice([1j, 1j, 1, np.exp(1j * rng.uniform(0, 3))])
    for step in np.arange(-size, size, rng.uniform(8, 50)):
        point = start + step * direction
        tick = rng.choice([0, 1, 3, 6, 10]) * direction * 1j
        pen.path(np.array([point, point + tick]), broken=False)


def _text(rng: Generator, canvas: Pixels, fonts: Sequence[Path]) -> Pixels:
    height = int(log_uniform(rng, 9, 34))
    left, top = (int(place) for place in rng.integers(-20, len(canvas) - 10, 2))
    lines = ["".join(rng.choice(_LETTERS, rng.integers(1, 14))) for _ in range(rng.choice([1, 1, 1, 2, 4]))]
    if rng.random() < 0.15:
        return np.asarray(cv2.putText(canvas, lines[0], (left, top + height), int(rng.integers(5)), height / 28, 255))
    image = Image.fromarray(canvas)
    draw = ImageDraw.Draw(image)
    draw.fontmode = "1" if rng.random() < 0.35 else "L"
    draw.multiline_text((left, top), "\n".join(lines), 255, _font(fonts[int(rng.integers(len(fonts)))], height))
    pixels = np.array(image)
    if height < 14 and rng.random() < 0.2:  # the doubled pixels of old consoles
        return np.kron(pixels, np.ones((2, 2), np.uint8))[: len(canvas), : len(canvas)]
    return pixels


def _outline(rng: Generator, start: complex, end: complex) -> Pixels:
    shape = ("ellipse", "box", "steered box")[rng.integers(3)]
    if shape == "ellipse":
        turn = np.linspace(0, 2 * np.pi, 90)
        unit_ellipse = np.cos(turn) + 1j * rng.uniform(0.4, 1) * np.sin(turn)
        return np.asarray((start + end) / 2 + (end - start) / 2 * unit_ellipse)
    end = start + (end - start) * rng.uniform(1, 3)
    lean = rng.normal(0, 20)
    if shape == "box":
        lean = 0
    return np.array([start, complex(end.real, start.imag), end + lean, complex(start.real + lean, end.imag), start])


class _Pen:
    def __init__(self, rng: Generator, canvas: Pixels) -> None:
        self._rng = rng
        self._canvas = canvas
        self._thickness = int(rng.choice([1, 1, 1, 2, 2, 3]))
        self._style = cv2.LINE_AA if rng.random() < 0.4 else cv2.LINE_8

    def marker(self, at: complex) -> None:
        place = (int(at.real), int(at.imag))
        shape = int(self._rng.choice([0, 0, 0, 1, 1, 2, 3, 5]))  # OpenCV's numbers: mostly + and ×
        size = int(log_uniform(self._rng, 6, 22))
        cv2.drawMarker(self._canvas, place, 255, shape, size, self._thickness, self._style)

    def path(self, points: Pixels, *, broken: bool) -> None:
        pieces = [points]
        if broken:
            along = np.concatenate([[0], np.cumsum(abs(np.diff(points)))])
            dash = self._rng.choice([0, 0, 0, 1, 3, 6])
            starts = np.arange(0, along[-1], dash + self._thickness + log_uniform(self._rng, 2, 14))
            pieces = [np.interp([start, start + dash], along, points) for start in starts]
        lines = [np.stack([piece.real, piece.imag], 1).astype(np.int32) for piece in pieces]
        cv2.polylines(self._canvas, lines, False, 255, self._thickness, self._style)
