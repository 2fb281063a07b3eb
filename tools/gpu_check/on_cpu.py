"""The step in plain NumPy, around the shipped networks in ONNX Runtime. It needs no OpenVINO."""

from pathlib import Path
from typing import Any

import numpy as np

from ...engines.catalogue import find_network
from ...engines.masks.features import overlay_features
from ...engines.masks.overlays import NETWORK as OVERLAYS
from ...engines.masks.overlays import judged
from ...engines.masks.reading import read_frame
from ...engines.pixels.arrays import Floats, Pixels
from ...engines.runtimes.contract import Job
from ...engines.runtimes.cpu import scan_of
from ...engines.runtimes.diffusion import SAMPLER_INPUTS, reference_sampler
from ...engines.runtimes.reference import ReferenceEstimator, blended
from ...engines.runtimes.telemetry import import_onnx_runtime


def _load(network: Path) -> Any:
    options = import_onnx_runtime("capi._pybind_state").SessionOptions()
    options.intra_op_num_threads = 1
    sessions = import_onnx_runtime("capi.onnxruntime_inference_collection")
    return sessions.InferenceSession(network, options, ["CPUExecutionProvider"])


class StepOnCpu:
    def __init__(self, engine: str) -> None:
        self._engine = _load(find_network(engine))
        self._overlays = _load(OVERLAYS)

    def despeckle(self, job: Job, scale: float) -> Pixels:
        """As a still."""
        reading = read_frame(job.layout, job.frame, job.bits, self._find_graphics)
        estimate = ReferenceEstimator(self._estimate).estimate(scan_of(reading, scale, job.white), may_use_past=False)
        return blended(job.frame, reading, estimate, scale, job.white, job.strength)

    def _find_graphics(self, luma: Pixels) -> Pixels:
        nothing = np.zeros_like(luma[::2, ::2])
        logits = self._overlays.run(None, {"features": overlay_features(luma)[None].astype(np.float32)})[0][0, 0]
        return judged(logits[: nothing.shape[0], : nothing.shape[1]], nothing)

    def _estimate(self, image: Floats) -> Floats:
        inputs = {each.name: each for each in self._engine.get_inputs()}

        def network(*values: Floats) -> Floats:
            feed = {name: value.astype(np.float32) for name, value in zip(inputs, values, strict=True)}
            return np.asarray(self._engine.run(None, feed)[0])

        if tuple(inputs) == SAMPLER_INPUTS:
            return np.asarray(reference_sampler(network, image[None, None], inputs["step"].shape[0])[0, 0])
        return np.asarray(network(image[None, None])[0, 0])
