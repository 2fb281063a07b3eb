"""B-mode views, made from real or simulated scans, with all that could make one pass for a strip or for background."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.random import Generator

from ....engines.pixels.arrays import Floats, Pixels
from ....stream.simulation.fields import log_uniform, smooth_noise

SHADING_PX = 96  # gains are drawn on a square of this size, and stretched over the view
MOST_ZOOM = 2.5


class Source(NamedTuple):
    """A scan, which may have a background and lettering of its own."""

    picture: Pixels  # cropped to its field of view
    field: Pixels  # 255 in that field
    tissue: Pixels  # a part of it that is all tissue

    @classmethod
    def of(cls, scan: Pixels) -> Self:
        is_lit = (cv2.morphologyEx(scan, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 1) | (scan > 40)
        lit = cv2.morphologyEx((is_lit & (scan > 0)).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((15, 15), np.uint8))
        outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if not outlines:
            return cls(scan, np.full_like(scan, 255), scan)
        largest = max(map(cv2.contourArea, outlines))
        hull = cv2.convexHull(np.vstack([each for each in outlines if cv2.contourArea(each) >= largest / 8]))
        x, y, width, height = cv2.boundingRect(hull)
        crop = np.s_[y : y + height, x : x + width]
        picture, field = scan[crop], cv2.fillConvexPoly(np.zeros_like(scan), hull, 255)[crop]
        tissue, inside = picture, field
        while inside.mean() < 252 and min(inside.shape) > 64:  # trims the side with the most background
            edges = [inside[:4], inside[-4:], inside[:, :4], inside[:, -4:]]
            rest = np.s_[4:, :], np.s_[:-4, :], np.s_[:, 4:], np.s_[:, :-4]
            trimmed = rest[int(np.argmin([edge.mean() for edge in edges]))]
            tissue, inside = tissue[trimmed], inside[trimmed]
        return cls(picture, field, np.ascontiguousarray(tissue))


def draw_view(rng: Generator, source: Source, width: int, height: int, *, fills: bool = False) -> tuple[Pixels, Pixels]:
    """Its greys, and 255 in its field of view. If it `fills` its box, that is a rectangle."""
    if not fills and rng.random() < 0.3 and width * height < MOST_ZOOM**2 * source.picture.size:
        picture = cv2.convertScaleAbs(cv2.resize(source.picture, (width, height)), alpha=log_uniform(rng, 0.6, 1.5))
        field = cv2.resize(source.field, (width, height), interpolation=cv2.INTER_NEAREST)
    else:
        draw = (_grain, _layers, _raw_speckle)[rng.choice(3, p=(0.52, 0.28, 0.2))]
        picture = draw(rng, source.tissue, width, height)
        if rng.random() < (0.25 if draw is _raw_speckle else 0.75):
            picture = _shaded(rng, picture)
        field = np.full_like(picture, 255)
        shape = 0 if fills else rng.uniform(0, 1.1 if draw is _grain else 0.6)
        if shape > 0.5:
            picture, field = _as_sector(rng, picture)
        elif shape > 0.42:
            field = _steered_or_widening(rng, width, height)
    if rng.random() < 0.07:  # two halves, with a narrow gap
        middle = int(width * rng.uniform(0.45, 0.55))
        field[:, middle : middle + int(width * log_uniform(rng, 0.008, 0.04)) + 1] = 0
    flipped = np.s_[:: -1 if rng.random() < 0.06 else 1, :: rng.choice([1, -1])]
    return np.ascontiguousarray(picture[flipped]), np.ascontiguousarray(field[flipped])


def _grain(rng: Generator, tissue: Pixels, width: int, height: int) -> Pixels:
    """All the tissue, or a part at about its own scale."""
    style = rng.random()
    if style < 0.5 and width * height < MOST_ZOOM**2 * tissue.size:
        return cv2.resize(tissue, (width, height))
    down = log_uniform(rng, 0.4, 2)
    across = down / log_uniform(rng, 0.8, 1.4)
    return _part(rng, tissue, (width, height), across, down, slant=0)


def _raw_speckle(rng: Generator, tissue: Pixels, width: int, height: int) -> Pixels:
    """As research scanners and simulators give it: even, or on a scan's outlines, with lesions, layers and needles."""
    down = log_uniform(rng, 1, 6)
    grain = down, down * log_uniform(rng, 1, 3.5)
    echo = cv2.magnitude(*(smooth_noise(rng, (height, width), *grain) for _ in range(2)))
    side = 2 * SHADING_PX
    means: Floats = np.full((side, side), rng.uniform(-10, 170), np.float32)
    if rng.random() < 0.3:
        means = cv2.resize(tissue, (side, side), interpolation=cv2.INTER_AREA) * np.float32(rng.uniform(0.8, 2))
    for _ in range(rng.choice([0, 0, 2, 8])):
        middle = rng.integers(0, side, 2).tolist()
        cv2.circle(means, middle, int(log_uniform(rng, 1, 45)), rng.uniform(-40, 250), -1)
    for _ in range(rng.choice([0, 0, 1, 3])):
        start, end = rng.uniform(0, side, 2) if rng.random() < 0.5 else (0, side)
        x = np.linspace(start, end, 16)
        y = rng.uniform(0, side) + rng.normal(0, 0.15) * x + rng.uniform(0, 8) * smooth_noise(rng, (1, 16), 1, 8)[0]
        cv2.polylines(
            means, [np.stack([x, y], 1).astype(np.int32)], False, rng.uniform(150, 280), int(rng.integers(1, 5))
        )
    if rng.random() < 0.25:
        means += rng.uniform(5, 25) * smooth_noise(rng, (side, 1), rng.uniform(8, 60), 1)
    spread = np.float32(log_uniform(rng, 5, 50))
    return np.asarray(cv2.add(cv2.resize(means, (width, height)), spread * np.log(echo + 0.03), dtype=cv2.CV_8U))


def _layers(rng: Generator, tissue: Pixels, width: int, height: int) -> Pixels:
    """Muscles and vessels, seen along their length. Of all B-mode, these are the most like M-mode."""
    down = log_uniform(rng, 0.6, 2.2)
    picture = _part(rng, tissue, (width, height), down / log_uniform(rng, 1, 4), down, rng.normal(0, 0.04))
    x = np.linspace(0, width, 16)
    tilt = rng.normal(0, 0.08)
    for depth in np.sort(rng.uniform(0.03, 0.95, rng.integers(0, 5))):
        bend = rng.uniform(0, 0.025) * smooth_noise(rng, (1, len(x)), 1, 12)[0]
        y = height * (depth + bend) + (tilt + rng.normal(0, 0.04)) * (x - width / 2)
        fascia = np.stack([x, y], 1).astype(np.int32)
        below = cv2.fillPoly(np.zeros_like(picture), [np.vstack([fascia, (width, height), (0, height)])], 255)
        slant = rng.normal(0, rng.choice([0.05, 0.3]))
        layer = _part(rng, tissue, (width, height), down / log_uniform(rng, 1, 7), down, slant)
        if rng.random() < 0.5:
            layer = _with_fibres(rng, layer, slant)
        is_blood = rng.random() < 0.25
        cv2.copyTo(cv2.convertScaleAbs(layer, alpha=0.05 if is_blood else log_uniform(rng, 0.5, 1.6)), below, picture)
        echo = cv2.polylines(
            np.zeros_like(picture), [fascia], False, 255, int(height * log_uniform(rng, 0.003, 0.03)) + 1
        )
        brightness = cv2.add(layer, rng.uniform(20, 120))
        picture = cv2.add(picture, cv2.multiply(cv2.blur(echo, (5, 4)), brightness, scale=rng.uniform(0.5, 1.5) / 255))
    if rng.random() < 0.3:
        picture = _with_fibres(rng, picture, rng.normal(0, 0.08))
    contrast = log_uniform(rng, 0.9, 2.2)
    return np.asarray(
        cv2.addWeighted(picture, contrast, picture, 0, (1 - contrast) * rng.uniform(0.4, 1) * cv2.mean(picture)[0])
    )


def _with_fibres(rng: Generator, picture: Pixels, slant: float) -> Pixels:
    """Thin bright streaks, side by side."""
    noise = cv2.add(40 * smooth_noise(rng, (192, 48), 1, 1), 100.0, dtype=cv2.CV_8U)
    size = picture.shape[1], picture.shape[0]
    fibres = _part(rng, noise, size, 1 / log_uniform(rng, 8, 70), 1 / rng.uniform(1.5, 5), slant)
    return cv2.multiply(picture, fibres, scale=0.01)


def _part(rng: Generator, tissue: Pixels, size: tuple[int, int], across: float, down: float, slant: float) -> Pixels:
    """Each of its pixels spans so many of the tissue's, across and down."""
    width, height = size
    rows, columns = tissue.shape
    corner = rng.random() * max(columns - across * width, 0), rng.random() ** 2 * max(rows - down * height, 0)
    warp = np.array([[across, 0, corner[0]], [slant * down, down, corner[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(tissue, warp, size, flags=flags, borderMode=cv2.BORDER_REFLECT_101)


def _shaded(rng: Generator, grain: Pixels) -> Pixels:
    height, width = grain.shape
    gain = cv2.resize(_gain(rng), (width, height))
    if rng.random() < 0.3:
        gain += _bright_echoes(rng, width, height)
    picture: Floats = cv2.multiply(grain, gain, dtype=cv2.CV_32F)
    if rng.random() < 0.3:  # the rings of the probe's face, which are all that a probe in air shows
        depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
        rings = abs(smooth_noise(rng, (height, 1), rng.uniform(1.5, 6), 1))
        if rng.random() < 0.15:
            picture = picture * rng.uniform(0, 0.15) + rng.uniform(0, 90) * depth
        picture += rng.uniform(50, 220) * rings * np.exp(-depth / log_uniform(rng, 0.015, 0.2))
    if rng.random() < 0.25:  # electronic noise
        noise = smooth_noise(rng, (height, width), rng.uniform(1.5, 3), rng.uniform(2, 5))
        picture += log_uniform(rng, 0.7, 7) * (noise + rng.uniform(-1, 4))
    black = rng.choice([0, 0, 0, rng.uniform(0, 30), -rng.uniform(0, 30)])
    return np.asarray(cv2.add(picture, -float(black), dtype=cv2.CV_8U))


def _gain(rng: Generator) -> Floats:
    side = SHADING_PX
    depth = np.linspace(0, 1, side, dtype=np.float32)[:, None]
    gain: Floats = np.full((side, side), log_uniform(rng, 0.5, 2), np.float32)
    if rng.random() < 0.35:  # the gain at each depth, which may clip the near field and lose the far one
        gain *= np.exp(0.3 * smooth_noise(rng, (side, 1), side / 3, 1) - rng.uniform(-1, 4) * (depth - 0.3))
    if rng.random() < 0.2:  # the chambers of a heart, or fluid around a fetus
        size = side / rng.uniform(2, 5)
        gain *= np.clip(
            3 * smooth_noise(rng, (side, side), size * 1.4, size) + rng.uniform(-1, 2), rng.uniform(0, 0.2), 1.3
        )
    for _ in range(rng.choice([0, 0, 0, 0, 1, 1, 3])):  # cysts, eyes and bladders
        middle, axes = rng.uniform(15, side - 15, 2), log_uniform(rng, 8, 75) * rng.uniform(0.7, 1.3, 2)
        cv2.ellipse(gain, (middle.tolist(), axes.tolist(), rng.uniform(0, 180)), rng.choice([0, 0.05, 0.3]), -1)
    if rng.random() < 0.15:  # a vessel along the picture, or a water bath above it
        top = rng.uniform(-0.2, 0.6) + 0.04 * smooth_noise(rng, (1, side), 1, side / 1.5)
        gain[(depth > np.maximum(top, 0.04)) & (depth < top + rng.uniform(0.1, 0.7))] *= rng.choice([0, 0.03, 0.1])
    if rng.random() < 0.12:  # the shadow of a bone
        across = abs(depth.T - rng.random())
        gain[(across < rng.uniform(0.05, 0.5)) & (depth > rng.uniform(0.15, 0.6) + across**2)] *= rng.uniform(0, 0.1)
    if rng.random() < 0.05:  # water, or a phantom with little echo
        gain *= rng.choice([0, 0.1])
        gain[: rng.integers(2, 10)] = 2
    return np.asarray(cv2.blur(gain, (int(rng.choice([1, 3, 5])),) * 2), np.float32)


def _bright_echoes(rng: Generator, width: int, height: int) -> Floats:
    """The gain of fascia and walls, which run across the picture, and of wires."""
    side = 2 * SHADING_PX
    echoes: Floats = np.zeros((side, side), np.float32)
    x = np.linspace(0, side, 24)
    for _ in range(rng.integers(1, 5)):
        bend = rng.choice([1, 3, 10]) * smooth_noise(rng, (1, len(x)), 1, rng.uniform(10, 24))[0]
        line = np.stack([x, rng.uniform(0, side) + rng.normal(0, 0.08) * x + bend], 1)
        cv2.polylines(echoes, [line.astype(np.int32)], False, rng.uniform(1, 5), int(rng.integers(1, 5)))
    for left, top in rng.integers(0, side, (rng.choice([0, 0, 15]), 2)).tolist():
        echoes[top : top + 2, left : left + rng.integers(2, 10)] = 5
    return np.asarray(cv2.resize(cv2.blur(echoes, (3, 2)), (width, height)), np.float32)


def _as_sector(rng: Generator, picture: Pixels) -> tuple[Pixels, Pixels]:
    """Of a phased or a curved array, and often zoomed so that the box cuts off its corners."""
    height, width = picture.shape
    apex = rng.choice([0, rng.uniform(0.05, 0.6)])  # how far above the box it is, in heights
    angle = rng.uniform(0.45, 0.85) if rng.random() < 0.88 else rng.uniform(0.9, 1.4)
    reach = (1 + apex) * rng.choice([1, 1, rng.uniform(1, 1.3)])
    half_width = reach * np.sin(angle) * rng.choice([1, 1, rng.uniform(0.6, 1)])
    # Worked out on a coarse grid, as both change slowly.
    down, across = np.mgrid[apex : 1 + apex : 64j, -half_width:half_width:64j].astype(np.float32)
    face = min(apex / np.cos(angle), apex + 0.15)
    beams = cv2.resize(np.arctan2(across, down) / np.float32(2 * angle) + 0.5, (width, height))
    depths = cv2.resize(((np.hypot(across, down) - face) / (reach - face)).astype(np.float32), (width, height))
    field = cv2.inRange(cv2.merge([beams, depths]), np.zeros(2), np.ones(2))
    if rng.random() < 0.65:
        picture = cv2.remap(picture, beams * (width - 1), depths * (height - 1), cv2.INTER_LINEAR)
    return picture, field


def _steered_or_widening(rng: Generator, width: int, height: int) -> Pixels:
    inset = rng.uniform(0.02, 0.2)
    corners = [(inset, 0), (1 - inset, 0), (1, 1), (0, 1)]
    if rng.random() < 0.5:
        corners = [(0, 0), (1 - inset, 0), (1, 1), (inset, 1)]
    outline = np.multiply(corners, (width, height)).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros((height, width), np.uint8), outline, 255)
