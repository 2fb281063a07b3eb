"""Whole screens with B-mode views and strips in the places where scanners put them, to teach the strip network."""

import string
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import log_uniform, smooth_noise
from ...stream.simulation.scanner import Processing
from .strips import draw_strip

LAYOUTS = {"bare": 0.14, "view": 0.3, "views": 0.12, "below": 0.22, "above": 0.05, "beside": 0.1, "alone": 0.07}
Edges = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the screen


def draw_screen(rng: Generator, any_scan: Callable[[], Pixels]) -> tuple[Pixels, Box | None]:
    """A screen's luma, and where its strip is."""
    layout = list(LAYOUTS)[rng.choice(len(LAYOUTS), p=list(LAYOUTS.values()))]
    if layout == "bare":
        width = int(log_uniform(rng, 64, 800))
        return _stored(rng, _b_mode(rng, any_scan(), width, int(width * log_uniform(rng, 0.3, 1.5)))), None
    height = int(log_uniform(rng, 300, 800))
    width = int(height * rng.choice([4 / 3, 4 / 3, 1.25, 1.6, 16 / 9, 1, 0.7]))
    screen = np.full((height, width), rng.choice([0, 0, 0, 16, int(rng.integers(50))]), np.float32)

    def placed(edges: Edges) -> Box:
        left, top, right, bottom = np.rint(np.multiply(edges, (width, height) * 2)).astype(int).tolist()
        return Box(left, top, right - left, bottom - top).within(width, height)

    views, strip_edges = _arranged(rng, layout)
    for box in map(placed, views):
        np.copyto(screen[box.slices], _b_mode(rng, any_scan(), *box[2:]), where=_field_of_view(rng, box))
    strip = placed(strip_edges) if strip_edges else None
    if strip:
        screen[strip.slices] = draw_strip(rng, any_scan(), strip.width, strip.height, is_alone=not views)
    _add_furniture(rng, screen)
    return _stored(rng, screen), strip


def _arranged(rng: Generator, layout: str) -> tuple[list[Edges], Edges | None]:
    """Where the B-mode views are, and where the strip is."""
    margins = abs(rng.normal(0, 0.08, 4)).clip(0, 0.2)
    left, top = margins[:2]
    right, bottom = 1 - margins[2:]
    gap = 0 if rng.random() < 0.3 else rng.uniform(0, 0.12)

    def view(upper: float, lower: float) -> Edges:
        middle = 0.5 + rng.normal(0, 0.06)
        half = min(0.46, (lower - upper) * log_uniform(rng, 0.3, 1.1))
        return middle - half, upper, middle + half, lower

    if layout == "view":
        upper = top + rng.uniform(0, 0.15)
        room_below = rng.uniform(0, 0.3)
        lower = bottom - room_below if rng.random() < 0.6 else bottom
        if rng.random() < 0.1:
            return [(left, upper, left + rng.uniform(0.25, 0.6), lower)], None
        return [view(upper, lower) if rng.random() < 0.65 else (left, upper, right, lower)], None
    if layout == "alone":
        return [], (left, top, right, bottom - rng.uniform(0, 0.2))
    if layout == "below":
        split = top + (bottom - top) * rng.uniform(0.22, 0.65)
        return [view(top, split)], (left, min(split + gap, bottom - 0.15), right, bottom)
    if layout == "above":
        split = top + (bottom - top) * rng.uniform(0.3, 0.5)
        return [view(split + gap / 2, bottom)], (left, top, right, split)
    split = rng.uniform(0.35, 0.55)
    upper = top + rng.uniform(0, 0.15)
    lower = bottom - rng.uniform(0, 0.25)
    first = (left, upper, split, lower)
    second = (split + gap / 2, top, right, bottom)
    if layout == "views" and rng.random() < 0.4:
        return [view(top, split), view(split + gap, bottom)], None
    if rng.random() < 0.25:
        first, second = _mirrored(first), _mirrored(second)
    if layout == "views":
        return [first, second], None
    return [first], second


def _mirrored(edges: Edges) -> Edges:
    left, top, right, bottom = edges
    return 1 - right, top, 1 - left, bottom


def _part_of(rng: Generator, scan: Pixels, width: int, height: int) -> Pixels:
    """About as many pixels as are to be shown, or a zoomed part. A small scan is repeated."""
    zoom = log_uniform(rng, 0.7, 1.8) if rng.random() < 0.5 else 1
    rows = int(height / zoom)
    columns = int(width / zoom / log_uniform(rng, 0.9, 1.3))
    lacking = [(0, max(0, rows - scan.shape[0])), (0, max(0, columns - scan.shape[1]))]
    scan = np.pad(scan, lacking, "wrap" if rng.random() < 0.5 else "reflect")
    top = int((scan.shape[0] - rows) * rng.random() ** 2)  # most often the near field, where the layers are
    left = int((scan.shape[1] - columns) * rng.uniform(0.2, 0.8))
    return scan[top : top + rows, left : left + columns]


def _b_mode(rng: Generator, scan: Pixels, width: int, height: int) -> Floats:
    """A scan, whole or in part, with all that could make it pass for a strip."""
    scan = scan[:, :: rng.choice([1, -1])]
    if rng.random() < 0.7:
        scan = _part_of(rng, scan, width, height)
    picture = cv2.resize(scan, (width, height)).astype(np.float32) * log_uniform(rng, 0.6, 1.6)
    depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    if rng.random() < 0.3:  # the gain at each depth, and the rings of the probe's face
        picture *= np.exp(0.3 * smooth_noise(rng, (height, 1), height / 3, 1) - rng.uniform(0, 1.5) * depth)
        rings = abs(smooth_noise(rng, (height, 1), rng.uniform(1.5, 5), 1))
        rings = rings * np.exp(-depth / log_uniform(rng, 0.02, 0.25))
        picture += rng.uniform(50, 220) * rings
    if rng.random() < 0.15:  # fluid
        picture *= np.clip(3 * smooth_noise(rng, (height, width), height / 2, width / 2) + rng.uniform(0, 3), 0.03, 1)
    if rng.random() < 0.2:  # colour flow, and its box
        top = int(height * rng.uniform(0.1, 0.3))
        bottom = int(height * rng.uniform(0.6, 0.9))
        box = picture[top:bottom, width // 8 : -width // 8]
        flow = smooth_noise(rng, box.shape, *log_uniform(rng, 5, 40) * rng.uniform((0.6, 0.6), (1.5, 3)))
        np.copyto(box, rng.uniform(40, 140) * (flow + 0.5), where=flow > rng.uniform(0.3, 1.2))
        box[[0, -1]] = box[:, [0, -1]] = rng.uniform(120, 255)
    return picture


def _field_of_view(rng: Generator, box: Box) -> Pixels:
    """The whole box, or a sector in it."""
    y, x = np.ogrid[0 : 1 : box.height * 1j, -1 : 1 : box.width * 1j]
    if rng.random() < 0.55:
        return np.ones((box.height, box.width), bool)
    apex = rng.choice([0, rng.uniform(0.1, 0.5)])  # how far above the box it is
    angle = rng.uniform(0.5, 0.85)
    across = x * (1 + apex) * np.sin(angle)
    down = y + apex
    radius = np.hypot(across, down)
    return np.asarray((abs(across) < down * np.tan(angle)) & (radius < 1 + apex) & (radius > 1.1 * apex))


def _add_furniture(rng: Generator, screen: Floats) -> None:
    height, width = screen.shape
    if rng.random() < 0.5:  # a header
        screen[: int(rng.integers(15, 50))] = rng.integers(120)
    if rng.random() < 0.5:  # a grey bar
        left = int(rng.choice([5, width - 25]))
        top = int(rng.integers(height // 2))
        screen[top : top + height // 4, left : left + 14] = np.linspace(255, 0, height // 4)[:, None]
    ink = np.zeros(screen.shape, np.uint8)
    for _ in range(rng.integers(0, 25)):
        is_in_margin = rng.random() < 0.75
        left = int(width * (rng.choice([0.01, 0.85]) if is_in_margin else rng.random()))
        text = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(2, 11)))
        cv2.putText(ink, text, (left, int(rng.integers(height))), 0, rng.uniform(0.3, 0.6), 255)
    if rng.random() < 0.4:  # an ECG
        x = np.arange(*np.sort(rng.uniform((0, 0.6), (0.3, 1)) * width))
        baseline = rng.uniform(0.3, 0.97) * height
        peak = rng.uniform(10, 40)
        period = rng.uniform(60, 200)
        y = baseline - peak * np.exp(-(((x % period) / 4 - 3) ** 2))
        cv2.polylines(ink, [np.stack([x, y], 1).astype(np.int32)], False, 255, int(rng.integers(1, 3)))
    for _ in range(rng.choice([0, 0, 1, 3])):  # cursors and calipers
        column = int(rng.integers(width))
        top, bottom = sorted(rng.integers(height, size=2).tolist())
        dot_pitch = int(rng.choice([1, 4]))
        ink[top:bottom:dot_pitch, column] = 255
    screen[ink > 100] = rng.integers(140, 256)


def _stored(rng: Generator, screen: Floats) -> Pixels:
    quality = int(rng.integers(40, 95)) if rng.random() < 0.35 else None
    return Processing(jpeg_quality=quality).store(screen)
