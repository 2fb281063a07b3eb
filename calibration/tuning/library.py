"""The cases that the hybrid filter is tuned on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...engines.filters.bands import Bands
from ...engines.filters.hybrid import AdaptiveHybrid, Hybrid, noise_features
from ...engines.filters.noise import Noise, estimate_noise
from ...engines.pixels.arrays import Floats, Pixels
from ..data.grain import grain_filters
from ..data.protocols import HYBRID_VARIANCES, resized, with_uniform_noise
from ..data.scenes import SceneShares, training_scene
from .bayesian import fit_network
from .search import RFU_LA, SEARCHES, Solution, minimise

SIDE_PX = 144
REAL_GRAIN_SHARE = 0.3
PAPER_CASE_EVERY = 8
CLEAN_PSNR_DB = 45  # from here on a case has nothing to remove
START = np.array([0.55, 0.8, 0.6, 0.4, 0.8, 0.5, 0.9, 0.65])
BIAS_REACH = 1.5
PULL_DB = 0.4  # towards START. Many settings are about equally good, and the mean of far-apart ones is not.


@dataclass(frozen=True)
class Case:
    noisy: Floats
    clean: Floats
    noise: Noise

    def psnr_db(self, coefficients: Hybrid) -> float:
        return cv2.PSNR(coefficients.given_noise(self.noisy, self.noise.sigma, Bands()), self.clean, 255)

    def tuned(self, search: str, evaluations: int, seed: int, pull_db: float = 0.0) -> Solution:
        def cost(place: Floats) -> float:
            return pull_db * float(np.sum((place - START) ** 2)) - self.psnr_db(Hybrid.at(place))

        return minimise(SEARCHES[search], cost, START, evaluations, np.random.default_rng(seed))


def make_cases(scans: Sequence[Pixels], count: int, seed: int) -> list[Case]:
    """Simulated speckle. With scans, some of it has their grain, and some cases are the paper's noise on them."""
    rng = np.random.default_rng([seed, 8])
    grains = grain_filters(scans)
    cases: list[Case] = []
    while len(cases) < count:
        is_paper_case = bool(scans) and len(cases) % PAPER_CASE_EVERY == PAPER_CASE_EVERY - 1
        if is_paper_case:
            image = resized(scans[int(rng.integers(len(scans)))], 2 * SIDE_PX)
            pair = 255 * np.stack([with_uniform_noise(rng, image, rng.choice(HYBRID_VARIANCES)), image])
        else:
            scene = training_scene(rng, grains=grains, shares=SceneShares(real_grain=REAL_GRAIN_SHARE))
            pair = np.stack([scene.speckled, scene.truth], dtype=np.float32)
        start = (pair.shape[1] - SIDE_PX) // 2
        noisy, clean = np.ascontiguousarray(pair[:, start : start + SIDE_PX, start : start + SIDE_PX])
        if cv2.PSNR(noisy, clean, 255) < CLEAN_PSNR_DB:
            cases.append(Case(noisy, clean, estimate_noise(noisy)))
        elif is_paper_case:
            scans = scans[1:]  # so that black scans cannot hold this up for ever
    return cases


def learn(cases: Sequence[Case], evaluations: int, seed: int, advance: Callable[[], None]) -> AdaptiveHybrid:
    places = []
    for index, case in enumerate(cases):
        places.append(case.tuned(RFU_LA, evaluations, seed + index, PULL_DB).place)
        advance()
    features = np.stack([noise_features(case.noise) for case in cases])
    hidden, output, _ = fit_network(features, np.stack(places), np.random.default_rng(seed))

    # The paper refines each prediction by RFU-LA, which needs the clean image. Here that is done once, for all.
    def shifted(place: Floats) -> AdaptiveHybrid:
        biased = np.column_stack([output[:, :-1], output[:, -1] + BIAS_REACH * (2 * place - 1)])
        return AdaptiveHybrid(hidden.round(5).tolist(), biased.round(5).tolist())

    def cost(place: Floats) -> float:
        engine = shifted(place)
        return -sum(case.psnr_db(engine.predict(case.noise)) for case in cases[::3])

    unshifted = np.full(len(START), 0.5)
    best = minimise(SEARCHES[RFU_LA], cost, unshifted, evaluations, np.random.default_rng(seed))
    return shifted(best.place)
