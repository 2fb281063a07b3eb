"""All that is on a screen beside its pictures: grounds, headers, toolbars, panels, bars, lettering and traces."""

import string
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ....engines.masks.cells import Kind
from ....engines.masks.regions import Box
from ....engines.pixels.arrays import Pixels
from ....stream.simulation.fields import log_uniform, smooth_noise
from .colours import GREY, painted

_LETTERS = np.array(list(string.ascii_letters + string.ascii_uppercase + 3 * string.digits + "      .:/%-"))
_INKS = ((255, 255, 255),) * 4 + ((190, 190, 190), (130, 130, 130), (255, 255, 0), (60, 230, 90), (90, 200, 255))
Colour = tuple[int, ...]


@dataclass
class Screen:
    pixels: Pixels  # RGB
    kinds: Pixels  # each pixel's `Kind`

    @property
    def box(self) -> Box:
        return Box(0, 0, self.kinds.shape[1], self.kinds.shape[0])

    def cover(self, box: Box) -> Pixels:
        """The pixels of that box, which now shows no picture. There is at least one."""
        _, _, width, height = self.box
        box = box._replace(x=min(box.x, width - 1), y=min(box.y, height - 1))
        box = Box(max(box.x, 0), max(box.y, 0), max(box.width, 1), max(box.height, 1))
        self.kinds[box.slices] = Kind.OTHER
        return self.pixels[box.slices]


def ground_colour(rng: Generator) -> Colour:
    grey = int(rng.choice([rng.integers(70), rng.integers(70), rng.integers(256)]))
    if rng.random() < 0.65:
        return (grey,) * 3
    return tuple((grey * rng.uniform(0.3, 1, 3) + np.array([0, 0, rng.integers(50)])).clip(0, 255).astype(int).tolist())


def fill(part: Pixels, colour: Colour) -> None:
    cv2.rectangle(part, (0, 0), part.shape[1::-1], colour, -1)


def shade(rng: Generator, part: Pixels) -> None:
    """One colour, or a gradient, or brushed metal."""
    style = rng.random()
    if style < 0.6:
        fill(part, ground_colour(rng))
        return
    knots = np.array(ground_colour(rng)) * rng.uniform(0.4, 1.2, (rng.integers(2, 5), rng.choice([1, 1, 2]), 1))
    if style > 0.93:
        knots = knots[:1, :1] + rng.normal(0, 3, (len(part), 3, 1))
    part[:] = cv2.resize(knots.clip(0, 255).astype(np.uint8), part.shape[1::-1])


def write(rng: Generator, part: Pixels, line_px: float, *, left: int = 3, most_letters: int = 60) -> None:
    """Lines of text from the top of `part` to its bottom."""
    ink = _ink(rng)
    font, weight = int(rng.choice([0, 0, 2])), int(rng.choice([1, 1, 2]))
    pitch = line_px * rng.uniform(1, 1.7)
    most_letters = min(most_letters, int(2 * part.shape[1] / line_px) + 3)
    for bottom in np.arange(line_px, len(part), pitch):
        if rng.random() < 0.88:
            text = "".join(rng.choice(_LETTERS, rng.integers(most_letters // 3, most_letters + 1)))
            cv2.putText(part, text, (left, int(bottom)), font, line_px / 30, ink, weight, cv2.LINE_AA)


def _ink(rng: Generator) -> Colour:
    return _INKS[rng.integers(len(_INKS))]


def _icon(rng: Generator, part: Pixels) -> None:
    """A logo, a body mark or a button's picture."""
    height, width = part.shape[:2]
    ink = _ink(rng)
    if rng.random() < 0.3:
        blots = smooth_noise(rng, (height, width), *[max(height / rng.uniform(2, 8), 1)] * 2)
        part[:] = (np.clip(blots + 0.4, 0, 1)[..., None] * ink).astype(np.uint8)
        return
    for _ in range(rng.integers(1, 5)):
        points = (rng.uniform(0.15, 0.85, (rng.integers(2, 6), 2)) * (width, height)).astype(np.int32)
        cv2.polylines(part, [points], True, ink, int(rng.integers(1, 4)), cv2.LINE_AA)
    if rng.random() < 0.4:
        cv2.circle(part, (width // 2, height // 2), int(min(height, width) * 0.35), ink, int(rng.choice([-1, 1, 2])))


def _toolbar(rng: Generator, bar: Pixels, line_px: float, any_scan: Callable[[], Pixels]) -> None:
    """A row or a column of buttons, or of thumbnails."""
    height, width = bar.shape[:2]
    count = max(int(max(height, width) / min(height, width) / rng.uniform(0.8, 2)), 1)
    has_thumbnails = rng.random() < 0.2 and count > 4
    face = ground_colour(rng)
    for slot in np.array_split(bar, count, int(width > height))[: rng.integers(count // 2, count) + 1]:
        if min(slot.shape[:2]) < 10:
            continue
        button = slot[2:-2, 2:-2]
        if has_thumbnails:
            fill(button, (0, 0, 0))
            inner = button[2:-2, 2:-2]
            inner[:] = painted(cv2.resize(any_scan(), inner.shape[1::-1]), GREY)
            continue
        fill(button, face)
        if rng.random() < 0.6:
            _icon(rng, button)
        if rng.random() < 0.6:
            write(rng, button[len(button) // 2 :], 0.8 * line_px)


def add_margins(rng: Generator, screen: Screen, inner: Box, line_px: float, any_scan: Callable[[], Pixels]) -> None:
    """Fills the four margins around `inner`, at times right up to it."""
    _, _, width, height = screen.box
    right, bottom = inner.x + inner.width, inner.y + inner.height
    for side, room in enumerate((inner.x, width - right, inner.y, height - bottom)):
        thickness = int(room * rng.choice([1, 1, rng.uniform(0.4, 1)]))
        if thickness < 6 or rng.random() < 0.2:
            continue
        bar = (
            screen.pixels[:, :thickness],
            screen.pixels[:, -thickness:],
            screen.pixels[:thickness],
            screen.pixels[-thickness:],
        )[side]
        if rng.random() < (0.6 if side == 2 else 0.3):
            shade(rng, bar)
        if rng.random() < 0.3:
            _toolbar(rng, bar, line_px, any_scan)
        elif side < 2:
            start, end = np.sort(rng.integers(0, height, 2))
            write(rng, bar[start // 2 : end + 20], line_px, most_letters=14)
        else:
            for column in np.array_split(bar, rng.integers(1, 5), 1):
                write(rng, column, line_px)


def add_panels(rng: Generator, screen: Screen, views: list[Box], line_px: float) -> None:
    """What hides the pictures under it: boxes of results, menus, and grey and colour bars."""
    _, _, width, height = screen.box
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
        on = views[rng.integers(len(views))] if views else screen.box
        size = np.array([log_uniform(rng, 0.08, 0.4) * on.width, log_uniform(rng, 0.05, 0.3) * on.height])
        corner = (on.x, on.y) + rng.uniform(-0.3, 1.3, 2).clip(0, 1) * ((on.width, on.height) - size)
        panel = screen.cover(Box(*corner.astype(int).tolist(), *size.astype(int).tolist()))
        if rng.random() < 0.4:
            fill(panel, (0, 0, 0))
        else:
            shade(rng, panel)
        if rng.random() < 0.75:
            write(rng, panel, line_px)
        if rng.random() < 0.3:
            cv2.rectangle(panel, (0, 0), (panel.shape[1] - 1, len(panel) - 1), _ink(rng))
    for _ in range(rng.choice([0, 1, 1, 2])):
        bar_width = int(width * log_uniform(rng, 0.008, 0.045))
        inset = int(width * rng.choice([0, rng.uniform(0, 0.1), rng.uniform(0, 0.22)]))
        left = inset if rng.random() < 0.5 else width - inset - bar_width
        bar = screen.cover(Box(left, int(rng.integers(height // 2)), bar_width, int(height * rng.uniform(0.12, 0.5))))
        levels = np.linspace(255, 0, len(bar)).astype(np.uint8)[:: rng.choice([1, 1, 1, -1]), None]
        levels = np.repeat(levels & np.uint8(rng.choice([255, 255, 240])), bar.shape[1], 1)
        bar[:] = painted(levels, GREY) if rng.random() < 0.7 else cv2.applyColorMap(levels, int(rng.integers(12)))


def add_graphics(rng: Generator, screen: Screen, line_px: float) -> None:
    """What is drawn over anything, and leaves its kind as it is."""
    _, _, width, height = screen.box
    pixels = screen.pixels
    for _ in range(rng.choice([0, 1, 2, 4])):
        left = int(width * rng.choice([0.01, 0.85, rng.random()]))
        top = int(rng.integers(height))
        lines = pixels[top : top + int(line_px * rng.choice([2, 2, 4, 12])), left:]
        write(rng, lines, line_px * rng.uniform(0.8, 1.5), most_letters=14)
    for _ in range(rng.choice([0, 1, 2])):
        side = int(height * rng.uniform(0.03, 0.13))
        left, top = (rng.choice([0.02, 0.88, rng.uniform(0, 0.88)], 2) * (width, height)).astype(int)
        _icon(rng, pixels[top : top + side, left : left + side])
    if rng.random() < 0.3:  # an ECG
        x = np.arange(*rng.uniform((0, 0.6), (0.3, 1)) * width)
        phase = x / width * rng.uniform(2, 8) % 1
        beats = np.exp(-(((phase - 0.3) / 0.02) ** 2)) + rng.normal(0, 0.3) * np.exp(-(((phase - 0.6) / 0.08) ** 2))
        y = height * (rng.uniform(0.6, 0.97) - rng.uniform(0.02, 0.1) * beats)
        cv2.polylines(pixels, [np.stack([x, y], 1).astype(np.int32)], False, _ink(rng), int(rng.integers(1, 3)))
    for _ in range(rng.choice([0, 1, 1, 3])):  # rulers and cursors
        column = int(rng.integers(width))
        top, bottom = sorted(rng.integers(height, size=2).tolist())
        pitch = int(rng.choice([1, 4, 20, 40]))
        pixels[top:bottom:pitch, column : column + (1 if pitch < 5 else 7)] = _ink(rng)
