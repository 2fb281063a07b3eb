"""An image to despeckle, with all that is known about it."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur
from .archive import Place
from .blanking import showable
from .metrics import texture
from .patches import Layers, Patch, layered_patches, speckled_tissue

TARGET_CONTRASTS = {"cyst": -3.0, "line": 3.0, "spot": 5.0}  # in units of the speckle around each
TARGET_RADII_PX = {"cyst": (7, 5.5), "line": (15, 1.5), "spot": (3.5, 2.5)}  # long and short

# A row of close reflectors.
ROW_REFLECTORS = 5
ROW_PITCH_PX = 7
ROW_HEIGHT = 110  # grey levels above the tissue
ROW_DIP = 45  # grey levels, halfway between two reflectors
BRIGHTEST_PEAK = 250
ECHO_ASPECT = 2.2  # an echo's width over its height


def target_shape(rng: Generator, kind: str, side_px: int, scale: float) -> Floats:
    """A small ellipse of random size and slant, from 0 to 1."""
    long_px, short_px = TARGET_RADII_PX[kind] * rng.uniform(0.75, 1.25, 2) * scale
    # Places are complex numbers, x + iy, so that a product turns them.
    grid = np.arange(side_px) + 1j * np.arange(side_px)[:, None]
    middle = side_px / 2 * (1 + 1j)
    places = grid - middle - complex(*rng.uniform(-3, 3, 2))
    places *= np.exp(1j * rng.uniform(-math.pi / 4, math.pi / 4))
    shape = blur((np.hypot(places.real / long_px, places.imag / short_px) <= 1).astype(np.float32), 0.8, 0.8)
    return np.asarray(shape / shape.max())


@dataclass(frozen=True)
class Layout:
    """Where the test phantom's objects are."""

    lesion: Pixels
    around_lesion: Pixels
    points: list[tuple[int, int]]  # row and column
    edge: Patch  # with an upright edge through its middle


@dataclass(frozen=True)
class Case:
    image: Pixels
    reference: Floats | None
    patches: list[Patch]
    seed: int
    layout: Layout | None = None
    tissue: Pixels | None = None
    target_scale: float = 1.0
    visible: Pixels | None = None  # all that a report may show, where more than `tissue` is scored
    is_uniform: bool = False  # known to hold nothing but speckle
    place: Place | None = None  # None if it is simulated

    @property
    def gives_figures(self) -> bool:
        return self.reference is not None or bool(self.patches or self.speckled.any())

    @cached_property
    def showable(self) -> Pixels:
        """All else is blanked in reports, as a screen's lettering can name a patient."""
        if self.tissue is not None:
            return showable(self.image, self.tissue)
        return np.ones(self.image.shape, bool) if self.visible is None else self.visible

    @cached_property
    def speckled(self) -> Pixels:
        """For the figures that even a scan without even tissue can give. Empty where there is a reference."""
        if self.tissue is None:
            return np.zeros(self.image.shape, bool)
        return speckled_tissue(self.image, self.tissue)

    @cached_property
    def layers(self) -> list[Layers]:
        """Only where there is no reference to tell what was lost."""
        return layered_patches(self.image, self.tissue) if self.reference is None else []

    @cached_property
    def with_rows(self) -> tuple[Pixels, list[tuple[Pixels, Pixels]]]:
        """A row of close reflectors down each even patch, and the rows and columns of each row's centres."""
        rng = np.random.default_rng(self.seed)
        image = self.image.astype(np.float32)
        rows = []
        pitch_px = round(ROW_PITCH_PX * self.target_scale)
        for patch in self.patches:
            side = len(image[patch])
            count = min(ROW_REFLECTORS, side // pitch_px - 1)
            steps = np.arange(count) - (count - 1) // 2  # from the middle reflector
            down = side // 2 + steps * pitch_px
            across = side // 2 + steps * rng.integers(-3, 4)
            peak = min(BRIGHTEST_PEAK, image[patch].mean() + ROW_HEIGHT)
            y, x = np.indices((side, side))
            for row, column in zip(down, across, strict=True):  # in decibels, a beam is a parabola
                echo = peak - ROW_DIP * ((y - row) ** 2 + ((x - column) / ECHO_ASPECT) ** 2) / (pitch_px / 2) ** 2
                image[patch] = np.maximum(image[patch], echo)
            rows.append((down + patch[0].start, across + patch[1].start))
        return cv2.convertScaleAbs(image), rows

    @cached_property
    def with_targets(self) -> dict[str, Pixels]:
        """Adding grey levels multiplies the echo, so the speckle stays on each target."""
        if not self.patches:
            return {}
        rng = np.random.default_rng(self.seed)
        marked = {}
        for kind, contrast in TARGET_CONTRASTS.items():
            image = self.image.astype(np.float32)
            for patch in self.patches:
                shape = target_shape(rng, kind, len(image[patch]), self.target_scale)
                image[patch] += contrast * texture(image[patch]) * shape
            marked[kind] = cv2.convertScaleAbs(image.clip(0))
        return marked
