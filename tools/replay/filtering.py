"""A recording's frames through an engine, as `replay` writes them and `view` shows them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ...engines.despeckler import Despeckler
from ...engines.pixels.arrays import Pixels
from ...engines.step import Step
from ...stream.files.contract import Picture, Recording
from ...stream.sources.interlace import Deinterlacer


class RecordingFilter:
    """Takes the frames in order, from the first."""

    def __init__(self, recording: Recording, despeckler: Despeckler, deinterlace: bool) -> None:
        self._recording = recording
        self._despeckler = despeckler
        self._progressive = Deinterlacer() if deinterlace else None
        self._cine = despeckler.cine(recording.hints)

    def step(self, stored: Picture) -> tuple[Picture, Step]:
        """The original as the engine got it, and the result."""
        pixels = self._progressive(stored.pixels, stored.fields) if self._progressive else stored.pixels
        if self._recording.is_volume:
            self._cine = self._despeckler.cine(self._recording.hints)
        return replace(stored, pixels=pixels, fields="progressive"), self._cine.step(pixels, stored.bits)


def side_by_side(original: Picture, results: Sequence[Pixels], labels: Sequence[str], bits: int) -> Picture:
    """Labels go below, so that a DICOM object's calibration still fits the first pane."""
    pixels = np.hstack([original.pixels, *results])
    alpha = None if original.alpha is None else np.hstack([original.alpha] * (1 + len(results)))
    if labels:
        strip = np.hstack([_label(text, original.pixels.shape[1]) for text in labels]).astype(pixels.dtype)
        strip <<= bits - 8
        pixels = np.vstack([pixels, strip if pixels.ndim == 2 else np.dstack([strip] * 3)])
        if alpha is not None:
            opaque = np.full_like(strip, np.iinfo(strip.dtype).max)
            alpha = np.vstack([alpha, opaque])
    return replace(original, pixels=pixels, alpha=alpha)


def _label(text: str, width: int) -> Pixels:
    height = 2 * max(10, width // 40)
    (text_width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 1, 1)
    scale = min(height / 40, (width - 8) / max(1, text_width))
    strip = np.zeros((height, width), np.uint8)
    return cv2.putText(
        strip, text, (4, height * 3 // 4), cv2.FONT_HERSHEY_SIMPLEX, max(scale, 0.1), 255, 1, cv2.LINE_AA
    )
