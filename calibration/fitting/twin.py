"""A simulated scanner whose speckle measures the same as a real one's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats
from ...engines.scanner.file import Measurements
from ...stream.simulation.anatomy import Tissue, random_tissue
from ...stream.simulation.fields import log_uniform
from ...stream.simulation.probe import Probe
from ...stream.simulation.scanner import Processing, Scan, random_probe, scan
from ..data.grain import grain_filter, renewed_grain, skewed
from ..data.scenes import SCENE_PX, Renewals, add_low_contrast_lesions, add_reflector_rows, faded, with_white_noise
from ..data.speckle_statistics import Statistics, Window, even_windows
from ..tuning.search import evolution, minimise
from .measuring import MOST_CLIPPED, SCALE_PX

EVALUATIONS = 160
TRIAL_PX = 160
BORROWED_GRAIN_SHARE = 0.25
UNIFORM_SHARE, LOW_CONTRAST_SHARE, REFLECTOR_SHARE = 0.25, 0.7, 0.35  # lest the network unlearn what these scenes teach
RANGES_DB = (25.0, 70.0)  # fainter speckle than the widest gives has been through a vendor's filter
_WEIGHTS = np.array([1, 1, 0.5, 0.6, 0.6, 0.4])


def _fingerprint(windows: Sequence[Window]) -> Floats:
    """The shape of the speckle, whatever its strength."""
    found = Statistics.of(windows)
    steps = np.median([[np.diff(each.texture, axis=axis).std() for axis in (0, 1)] for each in windows], 0)
    logs = np.log([found.axial_px, found.lateral_px, *(np.array([*steps, found.pixel_noise]) / found.spread + 0.03)])
    return np.asarray(np.insert(logs, 2, found.skew) * _WEIGHTS)


@dataclass(frozen=True)
class SimulatedScanner:
    probe: Probe
    processing: Processing
    white_noise: float  # in grey levels
    grains: Sequence[Floats] = ()
    skew: float = 0.0
    depth_scales: Sequence[tuple[float, float]] = ((1.0, 1.0),)

    def _scanned(self, rng: Generator, tissue: Tissue, renewals: Renewals = ()) -> Scan:
        return with_white_noise(rng, scan(rng, tissue, self.probe, self.processing, renewals), self.white_noise)

    def even_tissue(self) -> list[Window]:
        scene = self._scanned(np.random.default_rng(0), Tissue.even(TRIAL_PX, TRIAL_PX))
        return even_windows(scene.speckled, 8, scale_px=SCALE_PX, most_clipped=MOST_CLIPPED)

    def uniform(self, rng: Generator) -> Scan:
        return self._scanned(rng, Tissue.even(SCENE_PX, SCENE_PX))

    def scene(self, rng: Generator, renewals: Renewals = ()) -> Scan:
        """With every measurement a little off, as each is uncertain and the operator turns the knobs."""

        def about(value: float, by: float = 1.2) -> float:
            return value * log_uniform(rng, 1 / by, by)

        probe, processing, any_probe = self.probe, self.processing, random_probe(rng)
        down, across = self.depth_scales[int(rng.integers(len(self.depth_scales)))]
        probe = replace(
            any_probe,
            axial_px=about(probe.axial_px * down),
            lateral_px=about(probe.lateral_px * across),
            looks=probe.looks,
            pitch_px=1.0,
        )
        processing = replace(
            processing,
            range_db=about(processing.range_db),
            level=about(processing.level, 1.35),
            gamma=about(processing.gamma),
        )
        varied = replace(self, probe=probe, processing=processing, white_noise=about(self.white_noise, 1.5))
        if rng.random() < UNIFORM_SHARE:
            add_low_contrast_lesions(rng, tissue := Tissue.even(SCENE_PX, SCENE_PX), LOW_CONTRAST_SHARE)
        else:
            tissue = random_tissue(rng, SCENE_PX, SCENE_PX)
        if rng.random() < REFLECTOR_SHARE:
            add_reflector_rows(rng, tissue, probe, harsh=True)
        scene = varied._scanned(rng, tissue, renewals)
        if rng.random() > BORROWED_GRAIN_SHARE or not self.grains:
            return scene
        kernel = self.grains[int(rng.integers(len(self.grains)))]
        grains = list(renewed_grain(rng, kernel, scene.truth.shape, renewals))
        gain = np.float32(about(1))
        first, *later = (
            Processing().store(scene.truth + faded(gain * skewed(grain, self.skew), scene.truth)) for grain in grains
        )
        return Scan(first, scene.truth, tuple(later))


def _candidate(place: Floats, grey: Processing) -> SimulatedScanner:
    axial, lateral, looks, filling, smoothing, noise = place.tolist()
    probe = Probe(0.5 * 14**axial, 0.5 * 28**lateral, looks=(1, 2, 3, 5)[min(int(4 * looks), 3)])
    processing = replace(grey, null_filling=max(0, 1.3 * filling - 0.3), smoothing_px=max(0, 2.2 * smoothing - 0.2))
    return SimulatedScanner(probe, processing, 12 * noise**3)


def _gamma(measured: Measurements) -> float:
    """If grey = x^γ, the spread of speckle goes as grey^(1 − 1/γ)."""
    greys, spreads = np.log([(tone.grey, tone.spread) for tone in measured.grey_curve]).T
    if np.ptp(greys) < 0.5:
        return 1.2
    return 1 / (1 - float(np.clip(np.polyfit(greys, spreads, 1)[0], -0.2, 0.5)))


def fit_twin(windows: Sequence[Window], measured: Measurements, seed: int) -> SimulatedScanner:
    """The simulator is measured just as the scanner was, so the biases of measuring cancel."""
    real, wanted, gamma = Statistics.of(windows), _fingerprint(windows), _gamma(measured)

    def cost(place: Floats) -> float:
        found = _candidate(place, grey).even_tissue()
        return float(np.sum((_fingerprint(found) - wanted) ** 2)) if found else 1e3

    grey = Processing(level=float(np.clip(real.grey / 255, 0.2, 0.7)) ** (1 / gamma), gamma=gamma)
    sizes = np.log([real.axial_px / 2.2 / 0.5, real.lateral_px / 2.2 / 0.5]) / np.log([14, 28])
    start = np.array([*sizes.clip(0, 1), 0.1, float(np.clip(0.6 + real.skew / 2, 0, 1)), 0.25, 0.2])
    place = minimise(evolution, cost, start, EVALUATIONS, np.random.default_rng(seed)).place
    twin = _candidate(place, grey)
    for _ in range(2):  # clipping makes the first try fall short
        gain = real.spread / Statistics.of(twin.even_tissue() or windows).spread
        range_db = twin.processing.range_db / twin.processing.speckle_share / gain
        within = float(np.clip(range_db, *RANGES_DB))
        processing = replace(twin.processing, range_db=within, speckle_share=within / range_db)
        twin = replace(twin, processing=processing, white_noise=twin.white_noise * gain)
    scales = np.clip(
        [(each.axial_px / real.axial_px, each.lateral_px / real.lateral_px) for each in measured.grain], 0.7, 1.4
    )
    grains = [grain_filter(window) for window in windows]
    return replace(
        twin, grains=grains, skew=real.skew, depth_scales=[(down, across) for down, across in scales.tolist()]
    )
