"""The step in plain NumPy, around the shipped networks in ONNX Runtime. It needs no OpenVINO."""

from pathlib import Path
from typing import Any

import numpy as np

from ...engines.catalogue import find_network
from ...engines.masks.features import overlay_features
from ...engines.masks.hiding import without_graphics
from ...engines.masks.overlays import NETWORK as OVERLAYS
from ...engines.masks.overlays import judged
from ...engines.masks.plan import Plan
from ...engines.masks.reading import read_frame
from ...engines.pixels.arrays import Floats, Layout, Pixels
from ...engines.pixels.scale import shrunk
from ...engines.runtimes.contract import Geometry, Work
from ...engines.runtimes.diffusion import SAMPLER_INPUTS, reference_sampler
from ...engines.runtimes.reference import ReferenceSession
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

    def still(self, plan: Plan, frame: Pixels, scale: float) -> Pixels:
        """At full strength."""
        layout = Layout.of(frame[plan.area.box.slices])
        reading = read_frame(plan, frame, layout.bits, self._find_graphics)
        scan = without_graphics(shrunk(reading.luma, scale), shrunk(reading.graphics, scale))
        work = Work(reading.box, reading.luma, reading.tissue, scan, layout.white, strength=1, tolerance=0)
        result = frame.copy()
        ReferenceSession(self._estimate, Geometry(layout, scale)).run(work, result, lambda _: None)
        return result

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
