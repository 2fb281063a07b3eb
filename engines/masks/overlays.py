"""Finds text, calipers and lines over tissue, with a small network on the CPU."""

import cv2
import numpy as np

from ..arrays import Floats, Pixels
from ..catalogue import WEIGHTS
from ..runtimes.openvino import compile_options, ov
from .features import overlay_features

SURE, LIKELY = 4.0, 1.0  # logits
HYSTERESIS = 1.0  # keeps a graphic's mask from flickering
_BESIDE = np.ones((13, 13), np.uint8)


class OverlayFinder:
    def __init__(self, threads: int | None) -> None:
        core = ov.Core()
        prepared = ov.preprocess.PrePostProcessor(core.read_model(WEIGHTS / "overlays.onnx"))
        prepared.input().tensor().set_element_type(ov.Type.u8)
        # For any size, as the network is too small to gain from compiling for each.
        self._request = core.compile_model(prepared.build(), "CPU", compile_options(threads)).create_infer_request()

    def find(self, luma: Pixels, before: Pixels | None) -> Pixels:
        """255 on graphics, at half size. `before` is the result for the same place in the previous frame."""
        logits = self._request.infer(overlay_features(luma)[None], share_inputs=True, share_outputs=True)[0][0, 0]
        sure, likely = _above(logits, SURE), _above(logits, LIKELY)
        if before is not None:
            sure |= before & _above(logits, SURE - HYSTERESIS)
            likely |= before & _above(logits, LIKELY - HYSTERESIS)
        # Doubtful pixels count only beside sure ones. Alone they are sharp speckle, and would stay as blotches.
        return np.asarray(likely & cv2.dilate(sure, _BESIDE))


def _above(logits: Floats, level: float) -> Pixels:
    return (logits > level).view(np.uint8) * np.uint8(255)
