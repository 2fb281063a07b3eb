"""Tissue as a probe meets it: how much it scatters, mirrors and absorbs at each place."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats
from .fields import log_uniform, smooth_noise

FLUID_DB = -45.0
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Reflector:
    """A point such as a wire. Its echo has a phase of its own, so those of close ones interfere."""

    place: complex  # x + iy
    echo: complex
    side_lobes: float  # 0 for a Gaussian beam, and 1 for that of an aperture with no taper
    tilt: float  # of its echo, in radians, beyond that of the beam
    phase_slope: float  # in radians over one σ of the beam, as a steered wave gives it


@dataclass(frozen=True)
class Tissue:
    """Maps on the screen's grid. The methods paint structures into them."""

    scatter_db: Floats  # diffuse echo, relative to average soft tissue
    mirror: Floats  # amplitude of coherent echoes, which carry no speckle
    loss_db: Floats  # attenuation per pixel of depth, beyond what the scanner's gain makes up
    reflectors: list[Reflector] = field(default_factory=list)

    @classmethod
    def even(cls, height: int, width: int) -> "Tissue":
        scatter_db, mirror, loss_db = np.zeros((3, height, width), np.float32)
        return cls(scatter_db, mirror, loss_db)

    def layer(self, rng: Generator, depth: float, step_db: float, wall_db: float | None) -> None:
        """Changes everything below a wavy boundary, which may have a bright fascia."""
        height, width = self.scatter_db.shape
        wave = smooth_noise(rng, (1, width), 1, rng.uniform(40, 200))[0] * rng.uniform(1, 14)
        boundary = depth + wave + rng.normal(0, 0.12) * (np.arange(width) - width / 2)
        below = (np.arange(height)[:, None] - boundary).astype(np.float32)
        self.scatter_db[:] += step_db * np.clip(below / log_uniform(rng, 1, 8) + 0.5, 0, 1)
        if wall_db is not None:
            wall = np.clip(log_uniform(rng, 0.8, 4) - abs(below), 0, 1)
            self._brighten(rng, np.s_[:, :], wall, wall_db)

    def fibres(self, rng: Generator, count: int, angle: float, gain_db: float, band: tuple[float, float]) -> None:
        """Curved strands that run the same way, as in muscle, between two depths."""
        height, width = self.scatter_db.shape
        strands = np.zeros((height, width), np.uint8)
        typical_length, spread = log_uniform(rng, 10, 90), log_uniform(rng, 0.03, 0.5)
        for _ in range(count):
            along = np.linspace(-1, 1, 9) * typical_length * log_uniform(rng, 0.4, 2)
            aside = rng.normal(0, 0.12) * along**2 / along[-1]
            centre = complex(rng.uniform(0, width), rng.uniform(*band))
            path = centre + (along + 1j * aside) * np.exp(1j * rng.normal(angle, spread))
            weight, thickness = int(rng.uniform(110, 255)), int(rng.choice([1, 1, 2, 2, 3, 4]))
            cv2.polylines(strands, [_vertices(path)], False, weight, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
        self._brighten(rng, np.s_[:, :], strands / np.float32(255), gain_db)

    def lesion(
        self,
        rng: Generator,
        centre: complex,
        radius: float,
        contrast_db: float,
        *,
        wall_db: float | None = None,
        shadow_db: float = 0.0,
        elongation: float = 0.3,
    ) -> None:
        """An irregular blob: a follicle, vessel, tumour or stone. `centre` is x + iy.

        A negative `shadow_db` gives the enhancement that is seen behind fluid.
        """
        turn = np.linspace(0, 2 * math.pi, 48, endpoint=False)
        lobes = sum(np.cos(k * turn + rng.uniform(0, 7)) * rng.normal(0, 0.25 / k) for k in range(2, 7))
        outline = radius * np.exp(rng.uniform(0, 1) * lobes + 1j * turn)
        stretch = math.exp(abs(rng.normal(0, elongation)))
        outline = outline.real * stretch + 1j * outline.imag / stretch
        outline = centre + outline * np.exp(1j * rng.normal(0, 0.7))
        softness = log_uniform(rng, 0.4, 0.6 + radius / 8)
        margin = 3 * softness + 4
        top, left = (max(0, int(axis.min() - margin)) for axis in (outline.imag, outline.real))
        bottom, right = (max(0, int(axis.max() + margin)) for axis in (outline.imag, outline.real))
        box = np.s_[top:bottom, left:right]
        patch = self.scatter_db[box]
        if not patch.size:
            return
        vertices = [_vertices(outline - complex(left, top))]
        drawn = np.zeros(patch.shape, np.uint8)
        cv2.fillPoly(drawn, vertices, 255, cv2.LINE_8, _SUBPIXEL_BITS)
        inside = cv2.GaussianBlur(drawn / np.float32(255), (0, 0), softness)
        patch += inside * (patch.mean() + contrast_db - patch)
        self.mirror[box] *= 1 - inside
        self.loss_db[box] += inside * (shadow_db / (2 * radius))
        if wall_db is not None:
            drawn[:] = 0
            cv2.polylines(drawn, vertices, True, 255, int(rng.integers(1, 4)), cv2.LINE_AA, _SUBPIXEL_BITS)
            self._brighten(rng, box, drawn / np.float32(255), wall_db)

    def reflector(self, reflector: Reflector) -> None:
        """Its echo is given relative to that of the tissue around it. One beyond the edge is left out."""
        row, column = round(reflector.place.imag), round(reflector.place.real)
        height, width = self.scatter_db.shape
        if 0 < row < height - 1 and 0 < column < width - 1:
            around = 10 ** (float(self.scatter_db[row, column]) / 20)
            self.reflectors.append(replace(reflector, echo=reflector.echo * around))

    def texture(self, rng: Generator, size_px: float, depth_db: float) -> None:
        """Patchy echogenicity, as in fat lobules and glands."""
        shape = self.scatter_db.shape
        self.scatter_db[:] += depth_db * smooth_noise(rng, shape, size_px, size_px * rng.uniform(1, 3))

    def _brighten(self, rng: Generator, box: tuple[slice, slice], where: Floats, gain_db: float) -> None:
        """Smooth interfaces mirror the beam and rough ones scatter it. Both fade in and out."""
        fading = 1 + rng.uniform(0, 0.4) * smooth_noise(rng, where.shape, 24, 32)
        gain = where * fading * gain_db
        if gain_db > 0 and rng.random() < 0.5:
            self.mirror[box] += 10 ** (self.scatter_db[box] / 20) * (10 ** (gain.clip(0) / 20) - 1)
        else:
            self.scatter_db[box] += gain


def _vertices(path: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(np.stack([path.real, path.imag], 1) * 2**_SUBPIXEL_BITS), np.int32)


def random_tissue(rng: Generator, height: int, width: int) -> Tissue:
    """Anything from an even liver to a busy neck, for training."""
    tissue = Tissue.even(height, width)
    area = height * width / 256**2

    def anywhere() -> complex:
        return complex(rng.uniform(0, width), rng.uniform(0, height))

    def sometimes(chance: float, low: float, high: float) -> float | None:
        return rng.uniform(low, high) if rng.random() < chance else None

    def how_many(typical: float) -> range:
        return range(rng.poisson(typical * area * rng.exponential()))

    tissue.texture(rng, rng.uniform(40, 120), rng.uniform(0, 4))
    level_db = 0.0
    for depth in np.sort(rng.uniform(0, height, rng.integers(0, 5))):
        step_db = rng.normal(0, 5) - level_db
        level_db += step_db
        tissue.layer(rng, depth, step_db, sometimes(0.6, 5, 22))
    for _ in how_many(1.5):
        fluid = rng.random() < 0.35
        tissue.lesion(
            rng,
            anywhere(),
            log_uniform(rng, 12, 70),
            rng.uniform(FLUID_DB, -18) if fluid else rng.normal(-1, 7),
            wall_db=sometimes(0.3, 5, 18),
            shadow_db=rng.uniform(-7, 0) if fluid else sometimes(0.25, 2, 20) or 0,
        )
    if rng.random() < 0.5:
        tissue.texture(rng, log_uniform(rng, 5, 30), rng.uniform(0.3, 2.3))
    if rng.random() < 0.45:
        top = rng.uniform(-0.3, 0.7) * height
        band = (top, top + rng.uniform(0.3, 0.8) * height)
        tissue.fibres(rng, int(area * log_uniform(rng, 8, 70)), rng.normal(0, 0.35), rng.uniform(5, 18), band)
    for _ in range(2):  # lone strands, needles and ducts
        gain_db = rng.uniform(6, 22) * rng.choice([1, 1, 1, -1])
        tissue.fibres(rng, len(how_many(2)), rng.normal(0, 0.6), gain_db, (0, height))
    for _ in how_many(9):  # follicles and small vessels
        contrast_db = -log_uniform(rng, 5, 30)
        tissue.lesion(rng, anywhere(), log_uniform(rng, 2.5, 13), contrast_db, wall_db=sometimes(0.1, 4, 12))
    for _ in how_many(2):  # small solid nodules
        tissue.lesion(rng, anywhere(), log_uniform(rng, 3, 12), rng.uniform(4, 14))
    for _ in how_many(5):  # calcifications
        shadow_db = sometimes(0.15, 3, 20) or 0
        tissue.lesion(rng, anywhere(), log_uniform(rng, 0.8, 4), rng.uniform(10, 32), shadow_db=shadow_db)
    return tissue
