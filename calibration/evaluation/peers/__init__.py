"""The usual filters, each with one setting that is fitted to the cases, so that none is a straw man."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from ....engines.filters.noise import estimate_noise
from ....engines.pixels.arrays import Pixels
from ....stream.simulation.scanner import Processing
from ..cases import Case

Method = Callable[[Pixels], Pixels]
TUNING_CASES = 4
FAINTEST_SIGMA = 0.5  # grey levels


_stored = Processing().store


def _sigma(image: Pixels) -> float:
    return max(estimate_noise(image.astype(np.float32)).sigma, FAINTEST_SIGMA)


def gaussian(image: Pixels, sigma_px: float) -> Pixels:
    return _stored(cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px))


def _wavelet(image: Pixels, per_sigma: float) -> Pixels:
    from skimage.restoration import denoise_wavelet

    return _stored(255 * denoise_wavelet(image / 255, per_sigma * _sigma(image) / 255, "sym4"))


def _bm3d(image: Pixels, per_sigma: float) -> Pixels:
    from bm3d import bm3d

    return _stored(255 * bm3d(image / 255, per_sigma * _sigma(image) / 255))


def _srad(image: Pixels, time: float) -> Pixels:
    from .srad import srad  # which numba compiles on import

    return _stored(srad(image, time))


def _obnlm(image: Pixels, per_sigma: float) -> Pixels:
    """Its h is in units of the speckle's own Pearson distance, over one block."""
    from .obnlm import BLOCK_PX, GREY_OFFSET, obnlm

    noise = estimate_noise(image.astype(np.float32))
    unit = BLOCK_PX * max(noise.sigma, FAINTEST_SIGMA) / math.sqrt(noise.grey + GREY_OFFSET)
    return _stored(obnlm(image, per_sigma * unit))


@dataclass(frozen=True)
class Peer:
    name: str
    setting_format: str  # σ is each image's estimated noise
    run: Callable[[Pixels, float], Pixels]
    settings: tuple[float, ...]  # from the gentlest to the strongest
    is_continuous: bool = True  # it takes the settings between those too

    def tuned(self, cases: Sequence[Case]) -> tuple[str, Method]:
        """Climbs from the middle setting to the best PSNR, on a few of the very cases that it will be scored on."""
        spread = cases[:: max(1, len(cases) // TUNING_CASES)]
        pairs = [(case.image, case.reference) for case in spread if case.reference is not None][:TUNING_CASES]

        @cache
        def score(index: int) -> float:
            setting = self.settings[index]
            return sum(cv2.PSNR(self.run(image, setting).astype(np.float32), truth, 255) for image, truth in pairs)

        best = len(self.settings) // 2
        for way in (1, -1):
            while 0 <= best + way < len(self.settings) and score(best + way) > score(best):
                best += way
        return self._at(self.settings[best])

    def matched(self, left_by: Callable[[Method], float], wanted: float) -> tuple[str, Method]:
        """At the setting that comes nearest to leaving the `wanted` share of the speckle."""
        excess: dict[float, float] = {}  # of the speckle that each setting leaves

        def removes_enough(setting: float) -> bool:
            if setting not in excess:
                excess[setting] = left_by(self._at(setting)[1]) - wanted
            return excess[setting] <= 0

        index = bisect_left(self.settings, True, key=removes_enough)
        if self.is_continuous and 0 < index < len(self.settings):
            gentle, strong = self.settings[index - 1 : index + 1]
            share = excess[gentle] / (excess[gentle] - excess[strong])
            removes_enough(float(f"{gentle * (strong / gentle) ** share:.3g}"))
        return self._at(min(excess, key=lambda setting: abs(excess[setting])))

    def _at(self, setting: float) -> tuple[str, Method]:
        return f"{self.name} ({self.setting_format.format(setting)})", lambda image: self.run(image, setting)


PEERS = {
    "gaussian": Peer("Gaussian", "{:g} px", gaussian, (0.3, 0.4, 0.5, 0.7, 1, 1.4, 1.8, 2.3, 3, 4, 5, 7, 10)),
    "median": Peer(
        "median",
        "{:g} px",
        lambda image, side: cv2.medianBlur(image, int(side)),
        (3, 5, 7, 9, 11, 13, 15, 19, 25),
        is_continuous=False,
    ),
    "bilateral": Peer(
        "bilateral",
        "{:g} σ",
        lambda image, k: cv2.bilateralFilter(image, 13, k * _sigma(image), 3),
        (0.3, 0.6, 1, 1.5, 2.2, 3, 4, 6, 9, 14, 20),
    ),
    "wavelet": Peer("wavelet", "{:g} σ", _wavelet, (0.2, 0.4, 0.7, 1, 1.3, 1.7, 2.3, 3, 4, 6, 9)),
    "nlm": Peer(
        "non-local means",
        "{:g} σ",
        lambda image, k: cv2.fastNlMeansDenoising(image, None, k * _sigma(image), 7, 21),
        (0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.1, 1.3, 1.5, 1.8, 2.2, 3, 4.5),
    ),
    "srad": Peer("SRAD", "time {:g}", _srad, (0.5, 1, 2, 4, 8, 15, 25, 45, 80, 140, 250, 450)),
    "obnlm": Peer("OBNLM", "{:g} σ", _obnlm, (0.2, 0.3, 0.4, 0.55, 0.7, 0.9, 1.1, 1.4, 1.8, 2.3, 3, 5)),
    "bm3d": Peer("BM3D", "{:g} σ", _bm3d, (0.3, 0.5, 0.8, 0.95, 1.1, 1.25, 1.45, 1.7, 2, 2.5, 3.2, 4.5, 6)),
}
