"""The step in plain NumPy, around the shipped networks in ONNX Runtime. It needs no OpenVINO."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...engines.catalogue import find_network
from ...engines.masks.features import overlay_features
from ...engines.masks.overlays import NETWORK as OVERLAYS
from ...engines.masks.overlays import judged
from ...engines.masks.reading import read_frame
from ...engines.pixels.arrays import Floats, Pixels
from ...engines.runtimes.contract import Estimator, Job
from ...engines.runtimes.cpu import scan_of
from ...engines.runtimes.diffusion import SAMPLER_INPUTS, reference_sampler
from ...engines.runtimes.memory.contract import MEMORY_INPUTS, MEMORY_OUTPUTS
from ...engines.runtimes.memory.reference import ReferenceMemoryEstimator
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

    def despeckle(self, jobs: Sequence[Job], scale: float) -> Iterator[Pixels]:
        """The frames of one cine."""
        estimator: Estimator = ReferenceEstimator(self._estimate)
        if tuple(each.name for each in self._engine.get_inputs()) == MEMORY_INPUTS:
            estimator = ReferenceMemoryEstimator(self._estimate_with_memory, jobs[0].geometry(scale))
        graphics = np.zeros_like(jobs[0].layout.area.inside[::2, ::2])
        for job in jobs:
            reading = read_frame(job.layout, job.frame, job.bits, partial(self._follow_graphics, graphics))
            estimate = estimator.estimate(scan_of(reading, scale, job.white, job.strength), job.may_use_past)
            yield blended(job.frame, reading, estimate, scale, job.white, job.strength)

    def _follow_graphics(self, graphics: Pixels, luma: Pixels) -> Pixels:
        """Turns the last frame's `graphics` into this one's."""
        logits = self._overlays.run(None, {"features": overlay_features(luma)[None].astype(np.float32)})[0][0, 0]
        graphics[:] = judged(logits[: graphics.shape[0], : graphics.shape[1]], graphics)
        return graphics

    def _estimate(self, image: Floats) -> Floats:
        inputs = {each.name: each for each in self._engine.get_inputs()}

        def network(*values: Floats) -> Floats:
            feed = {name: value.astype(np.float32) for name, value in zip(inputs, values, strict=True)}
            return np.asarray(self._engine.run(None, feed)[0])

        if tuple(inputs) == SAMPLER_INPUTS:
            return np.asarray(reference_sampler(network, image[None, None], inputs["step"].shape[0])[0, 0])
        return np.asarray(network(image[None, None])[0, 0])

    def _estimate_with_memory(self, image: Floats, past: Floats) -> tuple[Floats, Floats]:
        feed = dict(zip(MEMORY_INPUTS, (image[None, None], past[None]), strict=True))
        estimate, gates = self._engine.run(MEMORY_OUTPUTS, feed)
        return estimate[0, 0], gates[0]
