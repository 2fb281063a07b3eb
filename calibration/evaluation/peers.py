"""The usual filters, each with one setting that is tuned to the cases, so that none is a straw man."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np

from ...engines.filters.noise import estimate_noise
from ...engines.pixels.arrays import Pixels
from ...stream.simulation.scanner import Processing
from .cases import Case

Method = Callable[[Pixels], Pixels]
TUNING_CASES = 4


_stored = Processing().store


def _sigma(image: Pixels) -> float:
    return max(estimate_noise(image.astype(np.float32)).sigma, 0.5)


def gaussian(image: Pixels, sigma_px: float) -> Pixels:
    return _stored(cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px))


def _wavelet(image: Pixels, per_sigma: float) -> Pixels:
    from skimage.restoration import denoise_wavelet

    return _stored(255 * denoise_wavelet(image / 255, per_sigma * _sigma(image) / 255, "sym4"))


def _bm3d(image: Pixels, per_sigma: float) -> Pixels:
    from bm3d import bm3d

    return _stored(255 * bm3d(image / 255, per_sigma * _sigma(image) / 255))


@dataclass(frozen=True)
class Peer:
    label: str  # takes the setting; σ is each image's estimated noise
    run: Callable[[Pixels, float], Pixels]
    settings: tuple[float, ...]  # the middle one serves where there is no reference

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
        return self.label.format(self.settings[best]), partial(_run, self, self.settings[best])


def _run(peer: Peer, setting: float, image: Pixels) -> Pixels:
    return peer.run(image, setting)


PEERS = {
    "gaussian": Peer("Gaussian ({:g} px)", gaussian, (0.5, 0.7, 1, 1.4, 1.8, 2.3, 3, 4, 5)),
    "median": Peer("median ({:g} px)", lambda image, side: cv2.medianBlur(image, int(side)), (3, 5, 7, 9, 13)),
    "bilateral": Peer(
        "bilateral ({:g} σ)",
        lambda image, k: cv2.bilateralFilter(image, 13, k * _sigma(image), 3),
        (1, 1.5, 2.2, 3, 4, 6, 9),
    ),
    "wavelet": Peer("wavelet ({:g} σ)", _wavelet, (0.7, 1, 1.3, 1.7, 2.3, 3, 4)),
    "nlm": Peer(
        "non-local means ({:g} σ)",
        lambda image, k: cv2.fastNlMeansDenoising(image, None, k * _sigma(image), 7, 21),
        (0.5, 0.65, 0.8, 0.95, 1.1, 1.3, 1.5, 1.8, 2.2),
    ),
    "bm3d": Peer("BM3D ({:g} σ)", _bm3d, (0.8, 0.95, 1.1, 1.25, 1.45, 1.7, 2, 2.5, 3.2)),
}
