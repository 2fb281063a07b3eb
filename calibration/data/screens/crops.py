"""Small squares of tissue with graphics on them, as they are on a screen or after an export."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ....engines.pixels.arrays import Floats, Pixels
from ....stream.simulation.fields import blur, log_uniform
from . import exports
from .graphics import draw_graphic

CROP_PX = 128
FAINTEST_VISIBLE = 20  # grey levels between a graphic and the tissue under it
LEAST_COVERAGE = 0.08  # of a pixel, for it to count as a graphic's
BAR_SHARE = 0.06  # of the crops have a grey bar


class Crop(NamedTuple):
    pixels: Pixels
    graphics: Pixels  # of booleans
    faint_graphics: Pixels  # those too that are lost in the tissue


def draw_crop(rng: Generator, scan: Pixels, fonts: Sequence[Path], dark_share: float) -> Crop:
    zoom = rng.choice([1, log_uniform(rng, 1.05, 2.2), log_uniform(rng, 0.2, 0.95)], p=[0.52, 0.3, 0.18])
    softness_px = rng.uniform(0.4, 1.1) if zoom >= 1 and rng.random() < 0.22 else 0  # as by a scaler or a cable
    image = _background(rng, scan, zoom)
    drawn_px = round(CROP_PX / zoom)
    layers: list[tuple[Floats, Floats | float]] = [_grey_bar(rng)] if rng.random() < BAR_SHARE else []
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        for drawn, ink in _layers(rng, draw_graphic(rng, drawn_px, fonts), dark_share):
            layers.append((exports.resized(rng, drawn, CROP_PX, CROP_PX) / np.float32(255), ink))
    seen, covered = np.zeros((2, CROP_PX, CROP_PX), bool)
    for coverage, grey in layers:
        if softness_px:
            coverage = blur(coverage, softness_px * rng.uniform(0.4, 1), softness_px)
        change = coverage * (grey - image)
        image = image + change
        is_covered = coverage > LEAST_COVERAGE
        covered |= is_covered
        seen |= is_covered & (cv2.dilate(abs(change), np.ones((5, 5), np.uint8)) > FAINTEST_VISIBLE)
    if softness_px and rng.random() < 0.6:
        image = blur(image, 0.3, 0.6 * softness_px)
    return Crop(exports.stored(rng, np.rint(image).clip(0, 255).astype(np.uint8)), seen, covered)


def _layers(rng: Generator, coverage: Pixels, dark_share: float) -> list[tuple[Pixels, float]]:
    """The coverage and the grey of each layer of one graphic, from the bottom up."""
    if rng.random() < dark_share:
        return [(coverage, 0 if rng.random() < 0.7 else rng.uniform(0, 40))]
    bright = 255 if rng.random() < 0.35 else rng.uniform(120, 255)
    if rng.random() >= 0.2:
        return [(coverage, bright)]
    if rng.random() < 0.6:
        outline = cv2.dilate(coverage, np.ones((3, 3), np.uint8))
        return [(outline, 0), (coverage, bright)]
    shadow = np.roll(coverage, (1, 1), (0, 1))
    return [(shadow, 0), (coverage, bright)]


def _grey_bar(rng: Generator) -> tuple[Floats, Floats | float]:
    """Its coverage, and its grey in each row."""
    left, top = rng.integers((0, -CROP_PX), (CROP_PX - 8, CROP_PX // 2)).tolist()
    width, height = int(rng.integers(6, 22)), int(rng.integers(CROP_PX // 2, 2 * CROP_PX))
    coverage: Floats = np.zeros((CROP_PX, CROP_PX), np.float32)
    cv2.rectangle(coverage, (left, top, width, height), 1.0, -1)
    greys = np.interp(np.arange(CROP_PX), (top, top + height), (255, 0)[:: rng.choice([1, 1, -1])])
    step = rng.choice([1, 1, 16])
    return coverage, (greys // step * step).astype(np.float32)[:, None]


def _background(rng: Generator, scan: Pixels, zoom: float) -> Floats:
    image = _distorted_crop(rng, scan, zoom)
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        image = image + _bright_echo(rng)
    if rng.random() < 0.3:
        _cut_off_part(rng, image)
    return image.clip(0, 255)


def _distorted_crop(rng: Generator, scan: Pixels, zoom: float) -> Floats:
    """Shrunk, drawn out as muscle is, turned as at the side of a sector, or sharpened, tissue is most like graphics."""
    scale = zoom * (log_uniform(rng, 0.4, 1.5) if rng.random() < 0.5 else 1)
    if scale < 0.7 and rng.random() < 0.7:
        scale = max(scale, 32 / min(scan.shape))
        scan = cv2.resize(scan, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        scale = 1
    turn = rng.choice([0, rng.uniform(-90, 90), 90], p=[0.65, 0.32, 0.03])
    stretch = (log_uniform(rng, 1, 3), log_uniform(rng, 0.5, 1)) if rng.random() < 0.15 else (1, 1)
    linear = cv2.getRotationMatrix2D((0, 0), turn, scale)[:, :2] * stretch
    middle = np.rint(rng.uniform(0.2, 0.8, 2) * scan.shape[::-1])
    warp = np.column_stack([linear, CROP_PX // 2 - linear @ middle])
    how = cv2.INTER_NEAREST if rng.random() < 0.06 else cv2.INTER_LINEAR
    image: Floats = cv2.warpAffine(scan, warp, (CROP_PX, CROP_PX), flags=how, borderMode=cv2.BORDER_REFLECT_101)
    image = image[:, :: rng.choice([1, -1])].astype(np.float32) * log_uniform(rng, 0.7, 1.8)
    if rng.random() < 0.2:
        image += rng.uniform(0, 1.2) * (image - blur(image, 1.5, 1.5))
    return image


def _bright_echo(rng: Generator) -> Floats:
    """A needle or a calcification. These are tissue, however bright."""
    start = rng.integers(0, CROP_PX, 2)
    reach = rng.normal(0, 120) * np.array([1, rng.uniform(-1.2, 1.2)])  # a steeper needle gives no echo
    is_needle = rng.random() < 0.4
    end = start + reach if is_needle else start
    echo: Floats = np.zeros((CROP_PX, CROP_PX), np.float32)
    cv2.line(echo, start.tolist(), end.astype(int).tolist(), 1.0, int(rng.integers(1, 7)))
    axial = rng.uniform(0.9, 1.8)
    echo = blur(echo, axial, axial * rng.uniform(1, 2.5))
    return np.asarray(echo * (rng.uniform(80, 260) / max(echo.max(), 1e-3)))


def _cut_off_part(rng: Generator, image: Floats) -> None:
    """As at the edge of the image area, which is slanted or upright."""
    corners = rng.integers(-CROP_PX, 2 * CROP_PX, (4, 2)).astype(np.int32)
    if rng.random() < 0.5:
        (left, top), (right, bottom) = corners[:2]
        corners = np.array([(left, top), (left, bottom), (right, bottom), (right, top)])
    cv2.fillPoly(image, [corners], float(rng.choice([0, 0, int(rng.integers(70))])))
