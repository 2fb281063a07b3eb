"""Training pairs: a speckled picture, and what it should become."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.anatomy import Reflector, Tissue, random_tissue
from ...stream.simulation.fields import blur, log_uniform, smooth_noise
from ...stream.simulation.probe import Probe
from ...stream.simulation.scanner import Processing, Scan, random_probe, random_processing, scan, vendor_processing
from .grain import renewed_grain, skewed

SCENE_PX = 256
FAINTEST_ANATOMY = 0.6
USUAL_SKEW = 0.15
VENDOR_SHARE = 0.25
ENLARGED_SHARE = 0.3
GRABBER_NOISE_SHARE = 0.08
ALREADY_SMOOTH_SHARE = 0.02
SCREEN_FURNITURE_SHARE = 0.15
SPECKLE_SPREAD_DB = 5.6
SMALL_LESION_DEVIATIONS = (4.0, 7.0)  # of the speckle's mean over the lesion

Renewals = Sequence[float]  # for each later picture of a scene, the share of its speckle that is new


@dataclass(frozen=True)
class SceneShares:
    """Each is a share of the scenes that those before it leave. docs/training.md explains them."""

    even: float = 0.0
    reflector: float = 0.0
    real_grain: float = 0.0
    faint: float = 0.0
    harsh_phantoms: bool = False
    low_contrast: float = 0.0
    small_lesion: float = 0.0
    enlarged: float = 0.0  # of all scenes


def training_scene(rng: Generator, renewals: Renewals = (), *, grains: Sequence[Floats], shares: SceneShares) -> Scan:
    if _drawn(rng, shares.even):
        scene = even_scene(rng, shares.harsh_phantoms, shares.low_contrast, renewals)
    elif _drawn(rng, shares.reflector):
        scene = reflector_scene(rng, shares.harsh_phantoms, shares.low_contrast, renewals)
    elif _drawn(rng, shares.small_lesion):
        scene = small_lesion_scene(rng, renewals)
    elif grains and rng.random() < shares.real_grain:
        scene = _with_faint_findings(rng, _with_real_grain(rng, grains, renewals), shares.faint)
    elif rng.random() < VENDOR_SHARE:
        scene = _with_faint_findings(rng, vendor_scene(rng, renewals), shares.faint)
    else:
        scene = raw_scene(rng, renewals)
    if _drawn(rng, shares.enlarged):
        scene = _enlarged(rng, scene, most=2.1)
    if rng.random() < ALREADY_SMOOTH_SHARE:
        smooth = Processing().store(scene.truth)
        scene = scene.changed(lambda _: smooth, scene.truth)
    elif rng.random() < GRABBER_NOISE_SHARE:
        scene = with_white_noise(rng, scene, log_uniform(rng, 1, 8))
    # A cine gets its furniture once the tissue has been moved.
    if not renewals and rng.random() < SCREEN_FURNITURE_SHARE:
        for where, grey in screen_furniture(rng):
            scene.speckled[where] = scene.truth[where] = grey
    return scene


def white_noise(rng: Generator, truth: Floats, grey_levels: float) -> Floats:
    """As a frame grabber adds it. It fades towards black."""
    return np.asarray(rng.standard_normal(truth.shape, np.float32) * grey_levels * np.clip(truth / 16, 0, 1))


def with_white_noise(rng: Generator, scene: Scan, grey_levels: float) -> Scan:
    def noisy(picture: Pixels) -> Pixels:
        return Processing().store(picture + white_noise(rng, scene.truth, grey_levels))

    return scene.changed(noisy, scene.truth)


def _drawn(rng: Generator, share: float) -> bool:
    """A share of 0 draws no number, so a recipe without it gets the scenes that its checkpoint began with."""
    return share > 0 and rng.random() < share


def even_scene(rng: Generator, harsh: bool = False, low_contrast_share: float = 0, renewals: Renewals = ()) -> Scan:
    """Uniform material, where every dot and wisp is chance. Without it a network takes the rarest for findings."""
    tissue = Tissue.even(SCENE_PX, SCENE_PX)
    tissue.texture(rng, rng.uniform(60, 160), rng.uniform(0, 2))
    add_low_contrast_lesions(rng, tissue, low_contrast_share)
    return scan(rng, tissue, _few_looks(rng, harsh), _phantom_processing(rng, harsh), renewals)


def reflector_scene(rng: Generator, harsh: bool, low_contrast_share: float, renewals: Renewals = ()) -> Scan:
    """Rows of reflectors that the beam only just resolves, as wires, stents and calcifications are."""
    tissue = random_tissue(rng, SCENE_PX, SCENE_PX) if rng.random() < 0.35 else Tissue.even(SCENE_PX, SCENE_PX)
    add_low_contrast_lesions(rng, tissue, low_contrast_share)
    probe = _few_looks(rng, harsh)
    add_reflector_rows(rng, tissue, probe, harsh)
    return scan(rng, tissue, probe, _phantom_processing(rng, harsh), renewals)


def small_lesion_scene(rng: Generator, renewals: Renewals = ()) -> Scan:
    """Lesions of a few grains, each just too strong to be chance. They balance the scenes that have nothing in them."""
    tissue, probe = Tissue.even(SCENE_PX, SCENE_PX), _few_looks(rng, harsh=False)
    grain_px, spread_db = math.sqrt(2 * probe.axial_px * probe.lateral_px), SPECKLE_SPREAD_DB / math.sqrt(probe.looks)
    for _ in range(rng.integers(45, 90)):
        radius = max(2.5, grain_px * log_uniform(rng, 1.5, 3))
        contrast_db = rng.uniform(*SMALL_LESION_DEVIATIONS) * spread_db * grain_px / radius
        contrast_db *= -1 if rng.random() < 0.85 else 0.6
        tissue.lesion(rng, complex(*rng.uniform(0, SCENE_PX, 2)), radius, contrast_db, elongation=0.15)
    return scan(rng, tissue, probe, random_processing(rng), renewals)


def add_low_contrast_lesions(rng: Generator, tissue: Tissue, share: float) -> None:
    """Too wide to be chance. Without them a network learns that raw speckle hides nothing, and erases those."""
    for _ in range(rng.integers(6, 18) if _drawn(rng, share) else 0):
        radius = log_uniform(rng, 7, 32)
        contrast_db = rng.uniform(2, 5.5) * max(1, 13 / radius) * rng.choice([-1, -1, 1])
        tissue.lesion(rng, complex(*rng.uniform(0, SCENE_PX, 2)), radius, contrast_db)


def add_reflector_rows(rng: Generator, tissue: Tissue, probe: Probe, harsh: bool = False) -> None:
    """Straight or curved rows, in each of which the echoes have one shape and their own phases."""
    rows, beam_widths, gains_db = ((5, 14), (2.2, 5.5), (17, 40)) if harsh else ((3, 10), (2.4, 7), (14, 40))
    for _ in range(rng.integers(*rows)):
        turn, place = rng.uniform(0, math.pi), complex(*rng.uniform(0, SCENE_PX, 2))
        apart, gain_db, bend = rng.uniform(*beam_widths), rng.uniform(*gains_db), rng.normal(0, 0.15)
        side_lobes = float(np.clip(rng.uniform(-0.6, 1.3), 0, 1))
        tilt, phase_slope = rng.normal(0, 0.12), rng.normal(0, 0.4)
        phase_spread = rng.choice([0, 1, math.pi, math.pi])  # echoes in phase have the shallowest dips between them
        for _ in range(rng.integers(1, 8)):
            echo = cmath.rect(10 ** (rng.normal(gain_db, 1.5) / 20), rng.uniform(-phase_spread, phase_spread))
            tissue.reflector(Reflector(place, echo, side_lobes, tilt, phase_slope))
            beam_width = complex(math.cos(turn) * probe.lateral_px, math.sin(turn) * probe.axial_px)
            place += beam_width * apart * log_uniform(rng, 0.85, 1.2)
            turn += bend


def _few_looks(rng: Generator, harsh: bool) -> Probe:
    probe = random_probe(rng)
    if not harsh:
        return replace(probe, looks=int(rng.choice([1, 1, 1, 2, 3])))
    lateral_px = min(7, probe.axial_px * log_uniform(rng, 0.9, 3))
    return replace(probe, looks=int(rng.choice([1, 1, 1, 1, 2])), lateral_px=lateral_px)


def _phantom_processing(rng: Generator, harsh: bool) -> Processing:
    if not harsh and rng.random() < VENDOR_SHARE:
        return vendor_processing(rng)
    if rng.random() < (0.25 if harsh else 0.5):
        return random_processing(rng)
    return Processing(rng.uniform(45, 75), rng.uniform(0.35, 0.7))


def _with_faint_findings(rng: Generator, scene: Scan, share: float) -> Scan:
    """Strands and nodules a few times as strong as the grain. Adding grey levels multiplies the echo."""
    if not _drawn(rng, share):
        return scene
    findings = Tissue.even(SCENE_PX, SCENE_PX)
    for _ in range(rng.integers(4, 16)):
        strand = Tissue.even(SCENE_PX, SCENE_PX)
        strand.fibres(rng, 1, rng.normal(0, 0.5), -1, (0, SCENE_PX))
        shape = blur(strand.scatter_db, softness := rng.uniform(0.7, 1.6), softness)
        findings.scatter_db[:] += shape * (rng.uniform(2, 5) * rng.choice([-1, -1, -1, 1]) / max(-shape.min(), 0.2))
    for _ in range(rng.integers(2, 10)):
        radius = log_uniform(rng, 2.5, 12)
        contrast = rng.uniform(1.8, 4) * max(1, 6 / radius) * rng.choice([-1, 1])
        findings.lesion(rng, complex(*rng.uniform(0, SCENE_PX, 2)), radius, contrast)
    for _ in range(rng.integers(0, 8)):  # foci, which are no larger than a grain and so must be stronger
        findings.lesion(rng, complex(*rng.uniform(0, SCENE_PX, 2)), rng.uniform(1.5, 3.5), rng.uniform(4, 8))
    added = (local_grain(scene) * findings.scatter_db).clip(-0.8 * scene.truth, 0.8 * (255 - scene.truth))
    return scene.changed(lambda picture: Processing().store(picture + added), scene.truth + added)


def local_grain(scene: Scan) -> Floats:
    """The spread of the speckle around each pixel, in grey levels."""
    return np.asarray(np.sqrt(blur((scene.speckled - scene.truth) ** 2, 10, 10)))


def raw_scene(rng: Generator, renewals: Renewals = ()) -> Scan:
    """As research scanners and simulators give it."""
    return scan(rng, random_tissue(rng, SCENE_PX, SCENE_PX), random_probe(rng), random_processing(rng), renewals)


def vendor_scene(rng: Generator, renewals: Renewals = ()) -> Scan:
    """Through a vendor's filters, and at times as video that was compressed and then enlarged."""
    scene = scan(rng, random_tissue(rng, SCENE_PX, SCENE_PX), random_probe(rng), vendor_processing(rng), renewals)
    return _enlarged(rng, scene, most=1.7) if rng.random() < ENLARGED_SHARE else scene


def _enlarged(rng: Generator, scene: Scan, most: float) -> Scan:
    part, how = int(SCENE_PX / rng.uniform(1.1, most)), int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))

    def enlarged(image: Pixels) -> Pixels:
        return cv2.resize(image[-part:, :part], (SCENE_PX, SCENE_PX), interpolation=how)

    return scene.changed(enlarged, enlarged(scene.truth))


def _with_real_grain(rng: Generator, grains: Sequence[Floats], renewals: Renewals) -> Scan:
    axial_px, processing = rng.uniform(0.6, 1.5), random_processing(rng)
    probe = replace(
        random_probe(rng), axial_px=axial_px, lateral_px=axial_px * rng.uniform(1, 2), looks=1, pitch_px=1.0
    )
    truth = scan(rng, random_tissue(rng, SCENE_PX, SCENE_PX), probe, processing).truth
    # Structure that barely stands out from the grain is what a network must practise on.
    truth = truth.mean() + (truth - truth.mean()) * np.float32(log_uniform(rng, FAINTEST_ANATOMY, 1))
    kernel, skew = grains[int(rng.integers(len(grains)))], rng.normal(USUAL_SKEW, 0.2)
    gain = np.float32(log_uniform(rng, 0.7, 1.8)) * (1 + 0.15 * smooth_noise(rng, truth.shape, 48, 48))
    first, *later = (
        processing.store(truth + faded(gain * skewed(grain, skew), truth))
        for grain in renewed_grain(rng, kernel, truth.shape, renewals)
    )
    return Scan(first, truth, tuple(later))


def faded(grain: Floats, truth: Floats) -> Floats:
    """Grain fades towards black and white."""
    return np.asarray(grain * np.minimum(1, np.minimum(truth, 255 - truth) / (2.5 * grain.std())))


def screen_furniture(rng: Generator) -> list[tuple[Pixels, int]]:
    """A flat panel and lettering, each with its place and grey. They must come through as they are and cast no halo."""
    panel, letters = np.zeros((2, SCENE_PX, SCENE_PX), np.uint8)
    corners = rng.integers(-40, SCENE_PX + 40, (rng.integers(3, 7), 2)).astype(np.int32)
    cv2.fillPoly(panel, [corners], 1)
    for _ in range(rng.integers(0, 6)):
        text = "".join(map(chr, rng.integers(40, 123, rng.integers(1, 7))))
        cv2.putText(letters, text, rng.integers(0, SCENE_PX, 2).tolist(), 0, rng.uniform(0.35, 0.8), 255)
    return [(panel > 0, int(rng.exponential(25)) % 256), (letters > 100, int(rng.integers(170, 256)))]
