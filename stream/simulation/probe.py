"""Where a probe's beams go, and the speckle that they bring back."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats
from .anatomy import Reflector, Tissue
from .fields import blur

DB_PER_NEPER = 10 / math.log(10)  # of power
FIRST_NULL = 2.6  # of an aperture with no taper, in σ of the Gaussian beam of the same width
LOBES_FADE = 7.0  # the σ over which its side lobes fade, in the same unit


@dataclass(frozen=True)
class Probe:
    """Sizes are in screen pixels. A sector's beams fan out from `apex_px` above the screen."""

    axial_px: float  # σ of the pulse's envelope
    lateral_px: float  # σ of the beam, at mid-depth
    apex_px: float | None = None  # None is a linear array
    half_angle: float = 0.6
    pitch_px: float = 1.0  # over 1, the picture is enlarged from fewer samples
    looks: int = 1  # steered views, compounded
    tilt: float = 0.0  # of the beam, in radians
    steering: float = 0.2  # the outermost look's angle
    noise_db: float = -40.0  # the receiver's floor


class Beams:
    """The grid of samples along beams, and the way between it and the screen."""

    def __init__(self, probe: Probe, height: int, width: int) -> None:
        self.probe = probe
        self._middle = (width - 1) / 2
        self._lines = round(width / probe.pitch_px) + 2
        depth, aside = np.indices((round(height / probe.pitch_px) + 2, self._lines), np.float32)
        depth *= probe.pitch_px
        aside = (aside - (self._lines - 1) / 2) * probe.pitch_px
        if probe.apex_px is None:
            self._x, self._y = aside + self._middle, depth
        else:
            self._mid_radius = probe.apex_px + height / 2
            angle, radius = aside / self._mid_radius, depth + probe.apex_px
            self._x = self._middle + radius * np.sin(angle)
            self._y = radius * np.cos(angle) - probe.apex_px
        self._screen = (height, width)

    def sample(self, screen_map: Floats) -> Floats:
        return np.asarray(cv2.remap(screen_map, self._x, self._y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))

    def nearest_sample(self, place: complex) -> tuple[int, int]:
        """The sample and the line that are closest to x + iy on the screen."""
        nearest = np.argmin((self._x - place.real) ** 2 + (self._y - place.imag) ** 2)
        return divmod(int(nearest), self._lines)

    def screen_map(self) -> Floats:
        """The (line, sample) that each pixel shows. Outside the sector it is far off the grid."""
        probe = self.probe
        y, x = np.indices(self._screen, np.float32)
        aside, depth = x - self._middle, y
        if probe.apex_px is not None:
            angle = np.arctan2(aside, y + probe.apex_px)
            depth = np.hypot(aside, y + probe.apex_px) - probe.apex_px
            aside = np.where(abs(angle) <= probe.half_angle, angle * self._mid_radius, 1e4)
        line = aside / probe.pitch_px + (self._lines - 1) / 2
        return np.stack([line, depth / probe.pitch_px], -1).astype(np.float32)


class Echoes:
    """One tissue under one probe: any number of speckled images, and their exact mean."""

    def __init__(self, tissue: Tissue, beams: Beams) -> None:
        probe = self._probe = beams.probe
        self._axial = max(probe.axial_px / probe.pitch_px, 0.4)
        self._lateral = max(probe.lateral_px / probe.pitch_px, 0.4)
        lost_db = np.cumsum(blur(beams.sample(tissue.loss_db), 1, 2), axis=0) * probe.pitch_px
        reach = 10 ** (-lost_db / 20)
        self._scatter = reach * 10 ** (beams.sample(tissue.scatter_db) / 20)
        self._mirror = blur(reach * beams.sample(tissue.mirror), self._axial, self._lateral).astype(np.complex64)
        for reflector in tissue.reflectors:
            sample, line = beams.nearest_sample(reflector.place)
            self._add_reflector(reflector, sample, line, reach[sample, line])
        self._noise = 10 ** (probe.noise_db / 20)
        steering = np.linspace(-1, 1, probe.looks) * probe.steering * (probe.looks > 1)
        self._pulses = [self._pulse(probe.tilt + angle) for angle in steering]

    def _add_reflector(self, reflector: Reflector, sample: int, line: int, reach: float) -> None:
        tilt = self._probe.tilt + reflector.tilt
        across = math.ceil(3 * LOBES_FADE * self._lateral)
        down = math.ceil(5 * self._axial + abs(tilt) * across)
        samples, lines = self._mirror.shape
        y, x = np.ogrid[
            max(-down, -sample) : min(down + 1, samples - sample), max(-across, -line) : min(across + 1, lines - line)
        ]
        aside = x / self._lateral
        lobed = np.sinc(aside / FIRST_NULL) * np.exp(-0.5 * (aside / LOBES_FADE) ** 2)
        beam = reflector.side_lobes * lobed + (1 - reflector.side_lobes) * np.exp(-0.5 * aside**2)
        pulse = np.exp(-0.5 * ((y - tilt * x) / self._axial) ** 2)
        echo = reach * reflector.echo * beam * np.exp(1j * reflector.phase_slope * aside)
        self._mirror[sample + y, line + x] += pulse * echo

    def _pulse(self, angle: float) -> Floats:
        """The point-spread function, with unit energy."""
        across = math.ceil(3 * self._lateral)
        down = math.ceil(3 * self._axial + abs(angle) * across)
        y, x = np.ogrid[-down : down + 1, -across : across + 1]
        pulse = np.exp(-0.5 * (((y - angle * x) / self._axial) ** 2 + (x / self._lateral) ** 2))
        return np.asarray(pulse / np.linalg.norm(pulse), np.float32)

    def fields(self, rng: Generator) -> list[Floats]:
        """The diffuse echo of each look, as (samples, lines, 2) real and imaginary parts."""
        # Scatterers go on past the edge. Mirrored ones would add coherently and brighten it.
        margin = max(max(pulse.shape) for pulse in self._pulses) // 2
        amplitude = np.pad(self._scatter, margin, "reflect")[..., None] * math.sqrt(0.5)
        shape = (*amplitude.shape[:2], 2)
        fields = []
        for pulse in self._pulses:
            echo = cv2.filter2D(rng.standard_normal(shape, np.float32) * amplitude, -1, pulse)
            # Receiver noise is limited by the pulse's band, but differs from line to line.
            band = cv2.getGaussianKernel(len(pulse), self._axial, cv2.CV_32F)
            band *= self._noise * math.sqrt(0.5) / np.linalg.norm(band)
            noise = cv2.filter2D(rng.standard_normal(shape, np.float32), -1, band)
            fields.append(np.asarray(echo + noise, np.float32)[margin:-margin, margin:-margin])
        return fields

    def detect_db(self, fields: list[Floats]) -> Floats:
        """Envelope detection, log compression and compounding."""
        powers = [
            (field[..., 0] + self._mirror.real) ** 2 + (field[..., 1] + self._mirror.imag) ** 2 for field in fields
        ]
        return np.asarray(np.mean(np.log(np.stack(powers) + 1e-12), 0) * DB_PER_NEPER, np.float32)

    def mean_db(self) -> tuple[Floats, Floats]:
        """The mean of infinitely many images, and the share of each echo that is diffuse."""
        diffuse = np.stack([cv2.filter2D(self._scatter**2, -1, pulse**2) for pulse in self._pulses])
        diffuse = diffuse.clip(0) + self._noise**2
        # For a Rician echo E[ln P] = ln(diffuse) + ln K + E₁(K). This form is within 0.03 dB of it.
        ratio = abs(self._mirror) ** 2 / diffuse
        log_power = np.log(diffuse * (ratio + np.exp(-np.euler_gamma - 0.82 * ratio)))
        return log_power.mean(0) * np.float32(DB_PER_NEPER), 1 / (1 + ratio.mean(0))
