"""Runs a classical filter. These always run on the CPU."""

from pathlib import Path

import cv2
import msgspec
import numpy as np

from ..compute.tiles import Place, in_tiles
from ..errors import UnspeckleError
from ..filters.bands import Bands
from ..filters.contract import FORMAT_VERSION, Filter
from ..filters.hybrid import AdaptiveHybrid, Hybrid
from ..filters.mlnlm import LocalLikelihood, NonLocalLikelihood
from ..pixels.arrays import Floats
from .contract import Estimator, Geometry, Scan
from .temporal import SteadiedEstimator

AnyFilter = LocalLikelihood | NonLocalLikelihood | Hybrid | AdaptiveHybrid


def read_filter(path: Path) -> Filter:
    try:
        found: Filter = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=AnyFilter)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnspeckleError(f"{path} is not a filter's file: {error}; see docs/engines.md for the format") from error
    if found.format_version > FORMAT_VERSION:
        raise UnspeckleError(f"{path} comes from a newer unspeckle; upgrade to use it")
    return found


class FilterRuntime:
    name = "numba"
    uses_bfloat16 = False

    def __init__(self, path: Path, threads: int | None) -> None:
        self._filter = read_filter(path)
        self._bands = Bands(threads)

    def open(self, geometry: Geometry, *, wait: bool = True) -> Estimator:
        return SteadiedEstimator(self._infer, geometry)

    def prepare_for_any_shape(self) -> None:
        pass

    def _infer(self, scan: Scan) -> Floats:
        height, width = scan.pixels.shape
        tissue = cv2.resize(scan.tissue, (width, height), interpolation=cv2.INTER_NEAREST)

        def filtered(place: Place) -> Floats:
            levels = np.minimum(scan.pixels[place] * np.float32(255 / scan.white), 255)
            return np.ascontiguousarray(self._filter(levels, tissue[place], self._bands) / 255, np.float32)

        return in_tiles(filtered, (height, width))
