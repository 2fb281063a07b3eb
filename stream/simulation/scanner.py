"""What a scanner does to echoes on their way to the screen."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels
from .anatomy import Tissue
from .fields import blur, log_uniform
from .probe import Beams, Echoes, Probe


@dataclass(frozen=True)
class Processing:
    range_db: float = 60.0
    level: float = 0.5  # where average tissue sits in that range
    gamma: float = 1.0
    smoothing_px: float = 0.0
    sharpening: float = 0.0
    speckle_share: float = 1.0  # what the vendor's own speckle filter leaves
    jpeg_quality: int | None = None
    smoothing_aspect: float = 1.3
    null_filling: float = 0.0  # 0 leaves speckle's dark nulls as the logarithm makes them, 1 as the amplitude has them

    def filter(self, image_db: Floats) -> Floats:
        if self.smoothing_px:
            image_db = blur(image_db, self.smoothing_px, self.smoothing_aspect * self.smoothing_px)
        if self.sharpening:
            image_db = image_db + self.sharpening * (image_db - blur(image_db, 2, 2))
        return image_db

    def grey(self, image_db: Floats) -> Floats:
        return np.asarray(255 * np.clip(image_db / self.range_db + self.level, 0, 1) ** self.gamma, np.float32)

    def store(self, screen: Floats) -> Pixels:
        pixels = np.rint(screen).clip(0, 255).astype(np.uint8)
        if self.jpeg_quality is None:
            return pixels
        _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


@dataclass(frozen=True)
class Scan:
    speckled: Pixels
    truth: Floats  # the mean of all scans of this tissue, in grey levels
    later: tuple[Pixels, ...] = ()  # further scans of it, whose speckle is renewed little by little

    def changed(self, change: Callable[[Pixels], Pixels], truth: Floats) -> "Scan":
        """With the same change to each of its pictures."""
        return Scan(change(self.speckled), truth, tuple(map(change, self.later)))


def scan(rng: Generator, tissue: Tissue, probe: Probe, processing: Processing, renewals: Sequence[float] = ()) -> Scan:
    """Each of the `renewals` gives a later scan, in which that share of the diffuse echo's power is new."""
    beams = Beams(probe, *tissue.scatter_db.shape)
    echoes = Echoes(tissue, beams)
    mean_db, diffuse_share = echoes.mean_db()
    speckles_db = [
        _shown_speckle(echoes.detect_db(fields) - mean_db, diffuse_share, processing)
        for fields in _renewed_fields(rng, echoes, renewals)
    ]
    mean_db = processing.filter(mean_db)

    # The grey curve bends and clips, so the mean grey is not the grey of the mean echo.
    levels_db = np.arange(-90, 60, 0.5, dtype=np.float32)
    deviations_db = np.quantile(speckles_db[0][::3, ::3], (np.arange(64) + 0.5) / 64)
    deviations_db -= deviations_db.mean()
    mean_curve = processing.grey(levels_db[:, None] + deviations_db).mean(1)
    bend = np.interp(mean_db, levels_db, mean_curve - processing.grey(levels_db))
    truth = (processing.grey(mean_db) + diffuse_share * bend).astype(np.float32)

    places = beams.screen_map()

    def on_screen(image: Floats) -> Floats:
        return np.asarray(cv2.remap(image, places, None, cv2.INTER_LINEAR))

    first, *later = (processing.store(on_screen(processing.grey(mean_db + each))) for each in speckles_db)
    return Scan(first, on_screen(truth), tuple(later))


def _renewed_fields(rng: Generator, echoes: Echoes, renewals: Sequence[float]) -> Iterator[list[Floats]]:
    fields = echoes.fields(rng)
    yield fields
    for renewal in renewals:
        if renewal:
            kept, new = math.sqrt(1 - renewal), math.sqrt(renewal)
            fields = [kept * old + new * fresh for old, fresh in zip(fields, echoes.fields(rng), strict=True)]
        yield fields


def _shown_speckle(speckle_db: Floats, diffuse_share: Floats, processing: Processing) -> Floats:
    """What the scanner's filters leave of it."""
    if processing.null_filling:
        power = processing.null_filling * np.float32(math.log(10) / 20)
        speckle_db = np.expm1(power * speckle_db) / power
        speckle_db -= diffuse_share * (speckle_db.mean() / diffuse_share.mean())
    return processing.filter(speckle_db) * processing.speckle_share


def random_probe(rng: Generator) -> Probe:
    axial_px = log_uniform(rng, 0.6, 2.6)
    return Probe(
        axial_px=axial_px,
        lateral_px=min(axial_px * log_uniform(rng, 1.1, 3.6), 7.0),
        apex_px=log_uniform(rng, 60, 500) if rng.random() < 0.4 else None,
        half_angle=rng.uniform(0.45, 0.8),
        pitch_px=rng.uniform(1, max(1, 1.3 * axial_px)) if rng.random() < 0.5 else 1.0,
        looks=int(rng.choice([1, 1, 1, 2, 3, 3, 5])),
        tilt=rng.normal(0, 0.12),
        steering=rng.uniform(0, 0.3),
        noise_db=rng.uniform(-50, -18),
    )


def random_processing(rng: Generator) -> Processing:
    return Processing(
        range_db=rng.uniform(40, 80),
        level=rng.uniform(0.2, 0.65),
        gamma=log_uniform(rng, 0.8, 1.7),
        smoothing_px=rng.uniform(0.3, 1.2) if rng.random() < 0.5 else 0.0,
        sharpening=rng.uniform(0, 1) if rng.random() < 0.25 else 0.0,
        speckle_share=rng.uniform(0.35, 1) if rng.random() < 0.35 else 1.0,
        jpeg_quality=int(rng.integers(60, 96)) if rng.random() < 0.2 else None,
    )


def vendor_processing(rng: Generator) -> Processing:
    """As clinical scanners store pictures: darker and fainter than raw speckle, and with its nulls filled."""
    return Processing(
        range_db=rng.uniform(40, 75),
        level=rng.uniform(0.22, 0.6),
        gamma=log_uniform(rng, 1.1, 2.0),
        smoothing_px=rng.uniform(0.3, 1.5),
        sharpening=rng.uniform(0, 1) if rng.random() < 0.3 else 0.0,
        speckle_share=rng.uniform(0.5, 1.3),
        jpeg_quality=int(rng.integers(65, 96)) if rng.random() < 0.2 else None,
        smoothing_aspect=log_uniform(rng, 1.2, 3),
        null_filling=rng.uniform(0.3, 1),
    )
