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
DEPTH_BANDS = 4
GREY_BANDS = 4
FEWEST_IN_BAND = 4
FEWEST_WINDOWS = 8
WHITEST = 0.75  # pixel noise over all the texture. Echoes are limited by the pulse's band, and sensor noise is not.
NARROWEST_GRAIN_PX = 1.5
LEAST_SPECKLED_SHARE = 0.4
NEIGHBOURHOOD = (24, 24)  # pixels, over which a place is judged to be speckled
DARKEST_LIT = 15  # grey levels, as is the next
FAINTEST_SPECKLE = 0.6
LEAST_EVENNESS = 0.53  # the squared mean size of the fine detail over its power. Gaussian noise has 0.64.
MOST_TIMED_RUNS = 7
ENOUGH_TIMED_MS = 100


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
    size = cv2.blur(abs(fine), NEIGHBOURHOOD)
    power = cv2.blur(fine * fine, NEIGHBOURHOOD)
    speckled = shot.tissue & (size > FAINTEST_SPECKLE) & (size * size > LEAST_EVENNESS * power)
    area = shot.tissue.copy()
    area[shot.mask.box.slices] |= shot.mask.graphics > 0  # most of a colour film
    lit = area & (cv2.blur(image, NEIGHBOURHOOD) > DARKEST_LIT)
    return float(speckled[lit].mean()) if lit.any() else 0.0


def _is_white_noise(texture: Statistics) -> bool:
    return texture.pixel_noise > WHITEST * texture.spread and texture.lateral_px < NARROWEST_GRAIN_PX


def _check_speckle(shots: Sequence[MaskedFrame], windows: Sequence[Window]) -> None:
    remedy = "give B-mode video with some even tissue"
    some = shots[::3]
    plain = sum(len(plain_windows(shot.grey, shot.tissue, SCALE_PX, MOST_CLIPPED)) for shot in some)
    if plain < len(some) / 2 or np.median([*map(_speckled_share, some)]) < LEAST_SPECKLED_SHARE:
        raise UnspeckleError(
            f"this is not ultrasound, or shows too little of it: hardly any speckle was found; {remedy}"
        )
    if windows and _is_white_noise(Statistics.of(windows)):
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


def _grain(band: Sequence[Window]) -> Grain:
    statistics = Statistics.of(band)
    depth_px = int(np.mean([each.top for each in band])) + WINDOW // 2
    return Grain(depth_px, round(statistics.axial_px, 2), round(statistics.lateral_px, 2))


def _roughness_range(shots: Sequence[MaskedFrame]) -> list[tuple[float, float]]:
    """The least and the most, down and then across."""
    found = (roughness(shot.grey[shot.mask.box.slices], shot.mask.tissue) for shot in shots)
    measured = [each for each in found if each]
    least, most = np.percentile(measured or [(1, 1)], [5, 95], axis=0).round(3).tolist()
    return list(zip(least, most, strict=True))


def measure_scanner(shots: Sequence[MaskedFrame]) -> Measurements:
    windows = speckle_windows(shots)
    _check_speckle(shots, windows)
    if len(windows) < FEWEST_WINDOWS:
        windows = []
    height, width = shots[0].grey.shape
    whole = Statistics.of(windows) if windows else Statistics(0, 0, 0, 0, 0, 0)
    by_depth = _bands(windows, [each.top for each in windows], DEPTH_BANDS)
    tones = map(Statistics.of, _bands(windows, [each.grey for each in windows], GREY_BANDS))
    greys = np.concatenate([shot.grey[shot.tissue][::16] for shot in shots])
    ever_tissue = np.any([shot.tissue for shot in shots], 0).astype(np.uint8)
    return Measurements(
        width=width,
        height=height,
        image_area=Box(*cv2.boundingRect(ever_tissue)),
        overlays=_overlays(shots),
        grain=[_grain(band) for band in by_depth],
        speckle_spread=round(whole.spread, 2),
        speckle_skew=round(whole.skew, 2),
        pixel_noise=round(whole.pixel_noise, 2),
        grey_curve=[Tone(round(tone.grey, 1), round(tone.spread, 2)) for tone in tones],
        grey_percentiles=np.percentile(greys, [5, 25, 50, 75, 95]).tolist(),
        roughness=_roughness_range(shots),
    )


def time_engines(frame: Pixels, runtime: str, threads: int | None) -> dict[str, float]:
    """The whole call, on this machine, for one of the scanner's frames."""
    timings_ms = {}
    started = time.monotonic()
    for name in ENGINES:
        if name == UNFILTERED or time.monotonic() - started > TIMING_S:
            continue
        despeckle = Despeckler(name, runtime, threads=threads)
        despeckle(frame)  # the first call compiles
        runs_ms: list[float] = []
        while len(runs_ms) < MOST_TIMED_RUNS and sum(runs_ms) < ENOUGH_TIMED_MS:
            start = time.perf_counter()
            despeckle(frame)
            runs_ms.append(1000 * (time.perf_counter() - start))
        timings_ms[name] = round(float(np.median(runs_ms)), 1)
    return timings_ms
