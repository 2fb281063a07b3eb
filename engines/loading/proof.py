"""Proves a GPU against the CPU before any frame is trusted to it."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ... import __version__
from ..masks.regions import Box, Region
from ..pixels.arrays import Pixels
from ..runtimes.gpu.drivers.contract import GpuError
from ..storage.cache import CacheEntry
from .engine import LoadedEngine

if TYPE_CHECKING:
    from ..despeckler import Despeckler

MOST_LEVELS, MOST_DISAGREEING = 4, 0.01  # FP16 costs up to two levels, and can tip a pixel of a graphic's rim
_PASSED = b"passed"


def _sample() -> Pixels:
    """Tinted speckle with a cyst and a caliper."""
    echo = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(96, 128, 2)), (0, 0), 2, sigmaY=1)
    cyst = cv2.circle(np.zeros((96, 128)), (40, 48), 14, 80, -1)
    grey = 200 + 85 * np.log10(np.linalg.norm(echo, axis=2)) - cyst
    return np.asarray(
        cv2.drawMarker((grey[..., None] * (1, 0.9, 0.8)).clip(0, 255).astype(np.uint8), (96, 48), (255,) * 3)
    )


def _verdict(despeckler: "Despeckler", engine: LoadedEngine) -> bytes:
    results, frame = [], _sample()
    for gpu in (engine.general.gpu, None):
        trial = despeckler.running_on(loaded := copy.copy(engine))
        trial.strength, trial.region = 1, Region((Box(0, 0, 128, 96),))
        loaded.general, loaded.scanner, loaded.adapted = (
            replace(engine.general, gpu=gpu, insists_on_gpu=True),
            None,
            None,
        )
        results.append(trial(frame).astype(int))
    errors = abs(results[0] - results[1]).max(2)
    if (errors > MOST_LEVELS).mean() > MOST_DISAGREEING:
        return f"the GPU's picture differs from the CPU's by up to {errors.max()} grey levels".encode()
    return _PASSED


def prove_gpu(despeckler: "Despeckler", engine: LoadedEngine) -> None:
    """The verdict is remembered for this card, driver, network and version."""
    if not (engine.general.gpu and engine.general.cpu):
        return
    entry = CacheEntry((*engine.general.gpu.identity, __version__), ".verdict")
    try:
        if (verdict := entry.read()) is None:
            entry.write(verdict := _verdict(despeckler, engine))
        if verdict != _PASSED:
            raise GpuError(verdict.decode(), "update the driver, or use --runtime openvino")
    except GpuError as error:
        for backend in filter(None, (engine.general, engine.adapted)):
            backend.give_up_gpu(error)
