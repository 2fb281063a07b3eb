"""Measures a method on stills, beside a blur that removes as much speckle."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from ...engines.pixels.arrays import Floats, Pixels
from . import metrics
from .cases import Case, Layout
from .peers import Method, gaussian
from .scoring import Row, Score, summed_up

BLURS_PX = (0.2, 0.4, 0.55, 0.7, 1, 1.4, 2, 2.8, 4, 6, 9, 14)
_POINT_REACH_PX = 18
_SPOTS_PER_PX = 100_000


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


def smoothing_figures(case: Case, result: Floats) -> Iterator[tuple[str, float]]:
    given = case.image.astype(np.float32)
    for patch in case.patches:
        yield "speckle_left", metrics.texture(result[patch]) / metrics.texture(given[patch])
    if case.speckled.any():
        yield "texture_left", metrics.texture_left(given, result, case.speckled)


def _result_figures(case: Case, result: Floats) -> Iterator[tuple[str, float]]:
    """Those that need no more than the result."""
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
    yield from smoothing_figures(case, result)
    for patch in case.patches:
        yield "enl", metrics.enl(result[patch])
    speckle_only = [np.s_[:, :]] if case.is_uniform else case.patches
    for patch in speckle_only:
        yield "false_spots", metrics.false_spots(given[patch], result[patch]) * _SPOTS_PER_PX / given[patch].size
    for patch, turn in case.layers:
        yield "layers_kept", metrics.layers_kept(given[patch], result[patch], turn)
    if case.layout:
        yield from _object_figures(result, case.layout)


def _target_figures(method: Method, case: Case, result: Floats) -> Iterator[tuple[str, float]]:
    yield from _gap_figures(method, case)
    for kind, marked in case.with_targets.items():
        put = marked - case.image.astype(np.float32)
        seen = method(marked) - result
        for patch in case.patches:
            kept = metrics.kept_share(put[patch], seen[patch])
            yield f"{kind}_kept", kept
            yield "detail_kept", kept


def measure_result(case: Case, result: Pixels) -> Row:
    return Row(case.place, list(_result_figures(case, result.astype(np.float32))))


def measure_case(method: Method, case: Case) -> tuple[Row, Pixels]:
    """The first call is not timed, as an engine compiles for each new size."""
    times_ms = []

    def timed(image: Pixels) -> Pixels:
        start = time.perf_counter()
        result = method(image)
        times_ms.append(1000 * (time.perf_counter() - start))
        return result

    result = method(case.image)
    values = list(_result_figures(case, result.astype(np.float32)))
    if case.patches:
        values += _target_figures(timed, case, result.astype(np.float32))
    else:
        timed(case.image)
    return Row(case.place, values, times_ms), result


def measure(name: str, method: Method, cases: Sequence[Case]) -> Score:
    return summed_up(name, [measure_case(method, case)[0] for case in cases])


def smoothing_figure(cases: Sequence[Case]) -> str:
    """The figure by which methods are made to smooth alike."""
    return "speckle_left" if any(case.patches for case in cases) else "texture_left"


def left_by(cases: Sequence[Case], method: Method) -> float:
    """That figure alone."""
    name = smoothing_figure(cases)
    able = [case for case in cases if case.patches] or cases
    rows = [Row(None, list(smoothing_figures(case, method(case.image).astype(np.float32)))) for case in able]
    return summed_up("", rows).mean(name)


class Control:
    """Contrast figures reward plain blur, so each method is set beside the blur that leaves as much speckle."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._figure = smoothing_figure(cases)
        self._left = []  # by each of the blurs, if there is anything to measure
        if any(case.patches or case.speckled.any() for case in cases):
            self._left = [left_by(cases, partial(gaussian, sigma_px=sigma_px)) for sigma_px in BLURS_PX]

    def beside(self, score: Score) -> Score:
        if not self._left:
            return score
        sigma_px = round(float(np.interp(score.mean(self._figure), self._left[::-1], BLURS_PX[::-1])), 2)
        blurred = measure("", partial(gaussian, sigma_px=sigma_px), self._cases)
        gain = None
        if "detail_kept" in score.figures:
            gain = round(score.mean("detail_kept") - blurred.mean("detail_kept"), 4)
        return replace(score, matched_blur_px=sigma_px, matched_blur=blurred.figures, detail_over_blur=gain)
