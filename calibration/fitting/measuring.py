"""Measures a scanner from its frames, with no clean reference."""

import time
from collections.abc import Sequence

import cv2
import numpy as np

from ...engines.catalogue import ENGINES, UNFILTERED
from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Pixels
from ...engines.scanner.file import Grain, Measurements, Tone
from ...engines.scanner.fit import roughness
from ..data.speckle_statistics import WINDOW, Statistics, Window, even_windows, plain_windows
from .footage import MaskedFrame

SCALE_PX = 12.0  # wider than for the general statistics, as this scanner's grain may be very coarse
MOST_CLIPPED = 0.1  # of a window's pixels, as its range may be very narrow
TIMING_S = 30.0  # after which no more engines are timed, as a GPU may have to build each
WINDOWS_PER_FRAME = 12
DEPTH_BANDS, GREY_BANDS = 4, 4
FEWEST_IN_BAND, FEWEST_WINDOWS = 4, 8
WHITEST = 0.75  # pixel noise over all the texture. Echoes are limited by the pulse's band, and sensor noise is not.
LEAST_SPECKLED_SHARE = 0.4


def speckle_windows(shots: Sequence[MaskedFrame]) -> list[Window]:
    return [
        window
        for shot in shots
        for window in even_windows(shot.grey, WINDOWS_PER_FRAME, shot.tissue, SCALE_PX, MOST_CLIPPED)
    ]


def _speckled_share(shot: MaskedFrame) -> float:
    """Speckle fills all lit tissue evenly. Photographs and drawings are edges with smooth areas between them."""
    image = shot.grey.astype(np.float32)
    fine = cv2.GaussianBlur(image, (0, 0), 0.7) - cv2.GaussianBlur(image, (0, 0), 2.5)
    size, power = cv2.blur(abs(fine), (24, 24)), cv2.blur(fine * fine, (24, 24))
    area = shot.tissue.copy()
    area[shot.mask.box.slices] |= shot.mask.graphics > 0  # most of a colour film
    lit = area & (cv2.blur(image, (24, 24)) > 15)
    return float(np.mean((shot.tissue & (size > 0.6) & (size * size > 0.53 * power))[lit])) if lit.any() else 0.0


def _check_speckle(shots: Sequence[MaskedFrame], windows: Sequence[Window]) -> None:
    remedy = "give B-mode video with some even tissue"
    some = shots[::3]
    plain = sum(len(plain_windows(shot.grey, shot.tissue, SCALE_PX, MOST_CLIPPED)) for shot in some)
    if plain < len(some) / 2 or np.median([*map(_speckled_share, some)]) < LEAST_SPECKLED_SHARE:
        raise UnspeckleError(
            f"this is not ultrasound, or shows too little of it: hardly any speckle was found; {remedy}"
        )
    if windows and (whole := Statistics.of(windows)).pixel_noise > WHITEST * whole.spread and whole.lateral_px < 1.5:
        raise UnspeckleError(f"this is not ultrasound: its texture is white noise and not speckle; {remedy}")


def _bands(windows: Sequence[Window], values: Sequence[float], count: int) -> list[list[Window]]:
    if not windows:
        return []
    places = np.digitize(values, np.linspace(min(values), max(values), count + 1)[1:-1])
    bands = ([window for window, at in zip(windows, places, strict=True) if at == band] for band in range(count))
    return [band for band in bands if len(band) >= FEWEST_IN_BAND] or [list(windows)]


def _overlays(shots: Sequence[MaskedFrame]) -> list[Box]:
    """Graphics that lie over the tissue in most frames."""
    votes = np.zeros(shots[0].grey.shape, np.float32)
    for shot in shots:
        votes[shot.mask.box.slices] += shot.mask.graphics > 0
    lasting = cv2.dilate((votes > len(shots) / 2).astype(np.uint8), np.ones((7, 7), np.uint8))
    return [Box(*map(int, box[:4])) for box in cv2.connectedComponentsWithStats(lasting)[2][1:]]


def measure_scanner(shots: Sequence[MaskedFrame]) -> Measurements:
    windows = speckle_windows(shots)
    _check_speckle(shots, windows)
    windows, (height, width) = windows if len(windows) >= FEWEST_WINDOWS else [], shots[0].grey.shape
    whole = Statistics.of(windows) if windows else Statistics(0, 0, 0, 0, 0, 0)
    grain = [
        Grain(
            int(np.mean([each.top for each in band])) + WINDOW // 2,
            round((here := Statistics.of(band)).axial_px, 2),
            round(here.lateral_px, 2),
        )
        for band in _bands(windows, [each.top for each in windows], DEPTH_BANDS)
    ]
    tones = map(Statistics.of, _bands(windows, [each.grey for each in windows], GREY_BANDS))
    greys = np.concatenate([shot.grey[shot.tissue][::16] for shot in shots])
    rough = [each for shot in shots if (each := roughness(shot.grey[shot.mask.box.slices], shot.mask.tissue))]
    least, most = np.percentile(rough or [(1, 1)], [5, 95], axis=0).round(3).tolist()
    return Measurements(
        width,
        height,
        Box(*cv2.boundingRect(np.any([shot.tissue for shot in shots], 0).astype(np.uint8))),
        _overlays(shots),
        grain,
        round(whole.spread, 2),
        round(whole.skew, 2),
        round(whole.pixel_noise, 2),
        [Tone(round(tone.grey, 1), round(tone.spread, 2)) for tone in tones],
        np.percentile(greys, [5, 25, 50, 75, 95]).tolist(),
        list(zip(least, most, strict=True)),
    )


def time_engines(frame: Pixels, runtime: str, threads: int | None) -> dict[str, float]:
    """The whole call, on this machine, for one of the scanner's frames."""
    timings_ms, started = {}, time.monotonic()
    for name in ENGINES:
        if name == UNFILTERED or time.monotonic() - started > TIMING_S:
            continue
        despeckle, runs_ms = Despeckler(name, runtime, threads=threads), list[float]()
        while len(runs_ms) < 2 or (len(runs_ms) < 8 and sum(runs_ms[1:]) < 100):  # the first one compiles
            start = time.perf_counter()
            despeckle(frame)
            runs_ms.append(1000 * (time.perf_counter() - start))
        timings_ms[name] = round(float(np.median(runs_ms[1:])), 1)
    return timings_ms
