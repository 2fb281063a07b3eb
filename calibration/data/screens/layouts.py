"""Whole screens, with views, strips and colour maps where scanners put them, and with the kind of each pixel."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from ....engines.masks.cells import Kind
from ....engines.masks.regions import Box
from ....engines.masks.search import SMALLEST_SCREEN_PX
from ....engines.pixels.arrays import Pixels
from ....stream.simulation.fields import log_uniform
from . import colours, exports, furniture
from .furniture import Screen
from .strips import draw_strip
from .views import Source, draw_view

LAYOUTS = {
    "bare view": 0.14,
    "view": 0.32,
    "two views": 0.06,
    "four views": 0.02,
    "view and map": 0.06,
    "strip below": 0.15,
    "strip above": 0.03,
    "strip beside": 0.09,
    "strip": 0.06,
    "bare strip": 0.055,
    "menu": 0.015,
}
SMALLEST_PX = 96
Edges = tuple[float, float, float, float]  # left, top, right and bottom, as shares of a box


def draw_screen(rng: Generator, any_source: Callable[[], Source]) -> Screen:
    layout = list(LAYOUTS)[rng.choice(len(LAYOUTS), p=list(LAYOUTS.values()))]
    is_bare = layout.startswith("bare")
    width, height = _size(rng, layout)
    screen = Screen(np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8))
    if rng.random() < 0.25:
        furniture.fill(screen.pixels, (16, 16, 16) if rng.random() < 0.3 else furniture.ground_colour(rng))
    line_px = height * log_uniform(rng, 0.018, 0.04)

    inner = screen.box
    if not is_bare:
        left, top, right, bottom = abs(rng.normal(0, (0.12, 0.09, 0.12, 0.09))).clip(0, 0.25)
        inner = _placed((left, top, 1 - right, 1 - bottom), screen.box)
        furniture.add_margins(rng, screen, inner, line_px, lambda: any_source().picture)
    view_edges, strip_edges = _arranged(rng, layout)
    views = [_placed(edges, inner) for edges in view_edges]
    palette = colours.random_tint(rng) if rng.random() < 0.2 and layout != "view and map" else colours.GREY
    _add_views(rng, screen, views, any_source, palette, layout)
    if strip_edges:
        strip = _placed(strip_edges, inner)
        greys = draw_strip(rng, any_source().tissue, strip.width, strip.height, is_alone=not views)
        shown = colours.painted(greys, palette if rng.random() < 0.75 else colours.random_tint(rng))
        if rng.random() < 0.06:
            colours.add_flow(rng, shown[strip.height // 3 : -strip.height // 4])
        screen.pixels[strip.slices] = shown
        screen.kinds[strip.slices] = Kind.STRIP
    if layout == "menu":
        furniture.write(rng, screen.pixels[inner.slices], line_px)
    if not is_bare or (min(width, height) > 150 and rng.random() < 0.4):
        furniture.add_panels(rng, screen, views, line_px)
        furniture.add_graphics(rng, screen, line_px)
    return _exported(rng, screen)


def _size(rng: Generator, layout: str) -> tuple[int, int]:
    if layout == "bare view":
        height = log_uniform(rng, SMALLEST_SCREEN_PX if rng.random() < 0.3 else 200, 650)
        return int(np.clip(height * np.exp(rng.normal(0.1, 0.5)), SMALLEST_SCREEN_PX, 1000)), int(height)
    if layout == "bare strip":
        height = log_uniform(rng, 130, 500)
        return int(height * log_uniform(rng, 0.9, 3.5)), int(height)
    height = log_uniform(rng, 340, 760)
    return int(height * rng.choice([4 / 3, 4 / 3, 4 / 3, 1.25, 1.6, 16 / 9, 16 / 9, 1, 0.65])), int(height)


def _placed(edges: Edges, box: Box) -> Box:
    left, top, right, bottom = np.rint(np.multiply(edges, box[2:] * 2)).astype(int).tolist()
    part = Box(left, top, right - left, bottom - top).within(box.width, box.height)
    return part._replace(x=box.x + part.x, y=box.y + part.y)


def _arranged(rng: Generator, layout: str) -> tuple[list[Edges], Edges | None]:
    """Where the views are, and where the strip is."""
    whole = (0, 0, 1, 1)
    gap = rng.choice([0, rng.uniform(0.005, 0.03), rng.uniform(0.02, 0.12)], p=[0.2, 0.35, 0.45])

    def view(upper: float, lower: float) -> Edges:
        middle = 0.5 + rng.normal(0, 0.06)
        half = (lower - upper) * log_uniform(rng, 0.25, 0.95)
        return middle - half, upper, middle + half, lower

    if layout == "menu":
        return [], None
    if layout == "bare view":
        return [whole], None
    if layout in ("strip", "bare strip"):
        return [], whole
    if layout == "view":
        upper, lower = rng.choice([0, rng.uniform(0, 0.15)]), rng.choice([1, 1, rng.uniform(0.55, 1)])
        if rng.random() < 0.08:
            left = rng.uniform(0, 0.4)
            return [(left, upper, left + rng.uniform(0.25, 0.6), lower)], None
        return [view(upper, lower) if rng.random() < 0.55 else (0, upper, 1, lower)], None
    if layout == "four views":
        halves = ((0, 0.5 - gap / 2), (0.5 + gap / 2, 1))
        return [(left, top, right, bottom) for left, right in halves for top, bottom in halves], None
    if layout == "strip below":
        split = rng.uniform(0.22, 0.65)
        return [view(0, split)], (0, split + gap, rng.choice([1, rng.uniform(0.75, 1)]), 1)
    if layout == "strip above":
        split = rng.uniform(0.3, 0.5)
        return [view(split + gap, 1)], (0, 0, 1, split)
    if layout == "strip beside":
        split = rng.uniform(0.3, 0.55)
        upper, lower = (0, 1) if rng.random() < 0.4 else rng.uniform((0, 0.6), (0.2, 1))
        if rng.random() < 0.25:
            return [(1 - split, upper, 1, lower)], (0, 0, 1 - split - gap, 1)
        return [(0, upper, split, lower)], (split + gap, 0, 1, 1)
    if rng.random() < 0.2:
        first = view(0, 0.5 - gap / 2)
        return [first, (first[0], 0.5 + gap / 2, first[2], 1)], None
    lower = rng.choice([1, rng.uniform(0.6, 1)])
    pair: list[Edges] = [(0, 0, 0.5 - gap / 2, lower), (0.5 + gap / 2, 0, 1, lower)]
    return pair[:: rng.choice([1, -1])], None


def _add_views(
    rng: Generator, screen: Screen, views: list[Box], any_source: Callable[[], Source], palette: Pixels, layout: str
) -> None:
    fills = layout == "bare view" and rng.random() < 0.6
    seed, source = rng.integers(2**32), any_source()
    are_alike = rng.random() < 0.5
    for index, box in enumerate(views):
        if not are_alike:
            seed, source = rng.integers(2**32), any_source()
        greys, field = draw_view(np.random.default_rng(seed), source, box.width, box.height, fills=fills)
        kinds = np.full_like(field, Kind.B_MODE)
        is_map = layout == "view and map" and index == 1
        picture = colours.painted(greys, palette)
        part = _placed(tuple(rng.uniform((-0.05, -0.05, 0.6, 0.55), (0.35, 0.3, 1.05, 1.05))), Box(0, 0, *box[2:]))
        if is_map and rng.random() < 0.6:
            bubbles = cv2.convertScaleAbs(greys, alpha=log_uniform(rng, 0.12, 1.4))
            picture = colours.painted(bubbles, colours.contrast_tint(rng))
            kinds[:] = Kind.COLOUR_MAP
        elif is_map or rng.random() < 0.05:
            colours.add_stiffness(rng, picture[part.slices])
            kinds[part.slices] = Kind.COLOUR_MAP
        elif rng.random() < 0.15:
            colours.add_flow(rng, picture[part.slices])
            cv2.rectangle(picture, part, (200, 220, 90))
        if rng.random() < 0.3:  # the picture has a black ground of its own
            screen.pixels[box.slices] = 0
        cv2.copyTo(picture, field, screen.pixels[box.slices])
        cv2.copyTo(kinds, field, screen.kinds[box.slices])


def _exported(rng: Generator, screen: Screen) -> Screen:
    """Cropped, given bars, resized, turned, tinted and stored, each now and then."""
    pixels, kinds = screen.pixels, screen.kinds
    if rng.random() < 0.15:
        crop = _placed(tuple(rng.uniform((0, 0, 0.8, 0.8), (0.2, 0.2, 1, 1))), screen.box)
        pixels, kinds = pixels[crop.slices], kinds[crop.slices]
    if rng.random() < 0.22:
        across, down = ((1, 0), (1, 0), (0, 1), (1, 1))[rng.integers(4)] * rng.uniform(0.02, 0.45, 2)
        above, beside = int(down * kinds.shape[0] * 0.7), int(across * kinds.shape[1])
        bars = (above, above, beside, beside)
        grey = int(rng.choice([0, 0, 0, 0, 16, 255, int(rng.integers(256))]))
        pixels = cv2.copyMakeBorder(pixels, *bars, cv2.BORDER_CONSTANT, value=(grey,) * 3)
        kinds = cv2.copyMakeBorder(kinds, *bars, cv2.BORDER_CONSTANT, value=(Kind.OTHER,))
    if rng.random() < 0.3:
        height = int(log_uniform(rng, SMALLEST_PX, 700))
        width = height if rng.random() < 0.3 else height * kinds.shape[1] // kinds.shape[0]
        pixels = exports.resized(rng, pixels, width, height)  # the kinds are only ever wanted as shares of cells
    if rng.random() < 0.17:
        turn = int(rng.choice([cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE] * 4 + [cv2.ROTATE_180]))
        pixels, kinds = cv2.rotate(pixels, turn), cv2.rotate(kinds, turn)
    if not (kinds == Kind.COLOUR_MAP).any() and rng.random() < 0.35:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if rng.random() < 0.35:
            pixels = colours.painted(pixels, colours.random_tint(rng))
    return Screen(exports.stored(rng, pixels), kinds)
