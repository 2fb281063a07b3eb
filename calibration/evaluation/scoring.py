"""Scores one method on one set of cases, beside a blur that removes as much speckle."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from ...engines.pixels.arrays import Floats, Pixels
from . import metrics
from .cases import Case, Layout
from .peers import Method, gaussian

_BLURS_PX = (0.2, 0.4, 0.55, 0.7, 1, 1.4, 2, 2.8, 4, 6, 9, 14)
_POINT_REACH_PX = 18
_SPOTS_PER_PX = 100_000


class Figure(msgspec.Struct, frozen=True):
    mean: float
    sd: float
    count: int


class Score(msgspec.Struct, frozen=True):
    method: str
    latency_ms: float
    figures: dict[str, Figure]
    matched_blur_px: float | None = None
    matched_blur: dict[str, Figure] = {}
    detail_over_blur: float | None = None

    def mean(self, name: str) -> float:
        return self.figures[name].mean


def _object_figures(result: Floats, layout: Layout) -> Iterator[tuple[str, float]]:
    yield "cnr", metrics.cnr(result[layout.lesion], result[layout.around_lesion])
    yield "gcnr", metrics.gcnr(result[layout.lesion], result[layout.around_lesion])
    profiles = [result[row, column - _POINT_REACH_PX : column + _POINT_REACH_PX + 1] for row, column in layout.points]
    yield "point_width_px", metrics.point_width_px(np.mean(profiles, 0))
    yield "edge_width_px", metrics.edge_width_px(result[layout.edge].mean(0))


def _gap_figures(method: Method, case: Case) -> Iterator[tuple[str, float]]:
    marked, rows = case.with_rows
    given, result = marked.astype(np.float32), method(marked).astype(np.float32)
    for row in rows:
        yield "gaps_kept", metrics.gap_depth(result, *row) / max(metrics.gap_depth(given, *row), 1)


def _case_figures(method: Method, case: Case, result: Floats) -> Iterator[tuple[str, float]]:
    given = case.image.astype(np.float32)
    tissue = np.s_[:] if case.tissue is None else case.tissue
    if case.reference is not None:
        yield "psnr_db", metrics.psnr_db(result, case.reference)
        yield "ssim", metrics.ssim(result, case.reference)
        yield "snr_db", metrics.snr_db(result, case.reference)
        yield "mape_percent", metrics.mape_percent(result, case.reference)
        yield "edge_preservation", metrics.edge_preservation(result, case.reference)
    if given[tissue].size:
        yield "mean_shift", abs(float(np.mean(result[tissue] - given[tissue])))
    yield "sdme_db", metrics.sdme_db(result)
    for patch in case.patches:
        yield "speckle_left", metrics.texture(result[patch]) / metrics.texture(given[patch])
        yield "enl", metrics.enl(result[patch])
    speckle_only = [np.s_[:, :]] if case.is_uniform else case.patches
    for patch in speckle_only:
        yield "false_spots", metrics.false_spots(given[patch], result[patch]) * _SPOTS_PER_PX / given[patch].size
    for patch, turn in case.layers:
        yield "layers_kept", metrics.layers_kept(given[patch], result[patch], turn)
    if case.patches:
        yield from _gap_figures(method, case)
    if case.layout:
        yield from _object_figures(result, case.layout)
    for kind, marked in case.with_targets.items():
        put = marked - given
        seen = method(marked) - result
        for patch in case.patches:
            kept = metrics.kept_share(put[patch], seen[patch])
            yield f"{kind}_kept", kept
            yield "detail_kept", kept


def measure(name: str, method: Method, cases: Sequence[Case]) -> tuple[Score, list[Pixels]]:
    values: defaultdict[str, list[float]] = defaultdict(list)
    results = []
    times_ms = []

    def timed(image: Pixels) -> Pixels:
        start = time.perf_counter()
        result = method(image)
        times_ms.append(1000 * (time.perf_counter() - start))
        return result

    for case in cases:
        results.append(timed(case.image))
        for figure, value in _case_figures(timed, case, results[-1].astype(np.float32)):
            if np.isfinite(value):
                values[figure].append(value)
    figures = {
        key: Figure(round(float(np.mean(each)), 4), round(float(np.std(each)), 4), len(each))
        for key, each in values.items()
    }
    return Score(name, round(float(np.median(times_ms)), 2), figures), results


class Control:
    """Contrast figures reward plain blur, so each method is set beside the blur that leaves as much speckle."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._left = []  # the share of the speckle that each of the blurs leaves, if there is any to measure
        for sigma_px in _BLURS_PX:
            shares = [share for case in cases for share in self._speckle_left(case, sigma_px)]
            if shares:
                self._left.append(np.mean(shares))

    @staticmethod
    def _speckle_left(case: Case, sigma_px: float) -> list[float]:
        given = case.image.astype(np.float32)
        blurred = gaussian(case.image, sigma_px).astype(np.float32)
        return [metrics.texture(blurred[patch]) / metrics.texture(given[patch]) for patch in case.patches]

    def beside(self, score: Score) -> Score:
        if not self._left:
            return score
        sigma_px = round(float(np.interp(score.mean("speckle_left"), self._left[::-1], _BLURS_PX[::-1])), 2)
        blurred, _ = measure("", partial(gaussian, sigma_px=sigma_px), self._cases)
        gain = round(score.mean("detail_kept") - blurred.mean("detail_kept"), 4)
        return replace(score, matched_blur_px=sigma_px, matched_blur=blurred.figures, detail_over_blur=gain)
