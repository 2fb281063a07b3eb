"""INT8 versions of engines, in the Q/DQ form that both TensorRT and OpenVINO take."""

import io
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Floats, Pixels
from ...engines.runtimes.gpu.tensorrt.precision import has_memory, is_quantized, is_sampler, read_network
from ...engines.runtimes.telemetry import import_onnx_runtime
from ...engines.storage.atomic import write_atomically
from ...stream.simulation.scanner import Scan
from ..data.scenes import SCENE_PX, Renewals, SceneShares, training_scene

MAX_LOSS_DB = 0.3
RANGE_SCENES = 48
TEST_SCENES = 48
RENEWALS = (0.4,)  # of the speckle, in the short cines that a network with memory is tried on


@dataclass(frozen=True)
class Quality:
    float_psnr_db: float
    int8_psnr_db: float

    @property
    def loss_db(self) -> float:
        return self.float_psnr_db - self.int8_psnr_db


class _Samples:
    """What ONNX Runtime calls a calibration data reader."""

    def __init__(self, feeds: Iterable[dict[str, Floats]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


def _central_crop(image: Pixels) -> Floats:
    top, left = (max(0, side - SCENE_PX) // 2 for side in image.shape)
    crop = image[top : top + SCENE_PX, left : left + SCENE_PX]
    crop = np.pad(crop, [(0, SCENE_PX - side) for side in crop.shape], "reflect")
    return np.asarray(crop[None, None] / 255, np.float32)


def _feeds(model: Any, scans: Sequence[Pixels]) -> Iterator[dict[str, Floats]]:
    """Stills serve a network with memory too, as a mean of scans has no more contrast than one."""
    stills = scans[:: max(1, len(scans) // RANGE_SCENES)] or [each.speckled for each in _scenes(11, RANGE_SCENES)]
    no_past = {"past": np.zeros((1, 2, SCENE_PX, SCENE_PX), np.float32)} if has_memory(model) else {}
    return ({model.graph.input[0].name: _central_crop(still)} | no_past for still in stills)


def _scenes(seed: int, count: int, renewals: Renewals = ()) -> list[Scan]:
    rng = np.random.default_rng(seed)
    return [training_scene(rng, renewals, grains=(), shares=SceneShares()) for _ in range(count)]


def _psnr_db(network: Path, scenes: Sequence[Scan]) -> float:
    despeckle = Despeckler(network, "openvino", region="all")
    each_db = [
        cv2.PSNR(result.astype(np.float32), scene.truth, 255)
        for scene in scenes
        for result in despeckle.video([scene.speckled, *scene.later])
    ]
    return float(np.mean(each_db))


def _inner_convolutions(model: Any, convolutions: list[Any]) -> list[Any]:
    """The outer layers carry the speckle itself, to be subtracted, so their rounding would show as new grain.

    In a network with memory, all before the last layer that reads whole pictures is left as it is too. Ours makes its
    gates there.
    """
    if has_memory(model):
        planes_read = {weights.name: weights.dims[1] for weights in model.graph.initializer if len(weights.dims) == 4}
        readers = [index for index, node in enumerate(convolutions) if planes_read.get(node.input[1], 0) <= 3]
        convolutions = convolutions[max(readers, default=0) :]
    outer = max(1, len(convolutions) // 7)
    return convolutions[outer:-outer]


def quantize_network(network: Path, output: Path, scans: Sequence[Pixels] = ()) -> Quality:
    """Takes value ranges from `scans`, or from simulated ones. Writes nothing if too much quality is lost."""
    model = read_network(network)
    if is_quantized(model):
        raise UnspeckleError(f"{network} is quantized already; give the float network")
    if is_sampler(model):
        raise UnspeckleError(f"{network.name} is a diffusion sampler, which has no INT8 form; use it as it is")
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    for index, node in enumerate(convolutions):
        node.name = f"convolution{index}"
    inner = [node.name for node in _inner_convolutions(model, convolutions)]
    if not inner:
        raise UnspeckleError(f"{network} has no inner convolutions to quantize; use it as it is")
    quantization = import_onnx_runtime("quantization")
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
        plain, candidate = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        plain.write_bytes(model.SerializeToString())
        logging.disable(logging.WARNING)  # advice that does not apply, and notes on our own trial runs
        try:
            quantization.quantize_static(
                plain,
                candidate,
                _Samples(_feeds(model, scans)),
                quant_format=quantization.QuantFormat.QDQ,
                op_types_to_quantize=["Conv"],
                nodes_to_quantize=inner,
                per_channel=True,
                calibrate_method=quantization.CalibrationMethod.Percentile,
                reduce_range=True,  # CPUs without VNNI overflow on full 8-bit weights
                extra_options={
                    "CalibPercentile": 99.9,  # ranges that took in every bright edge would leave speckle few levels
                    # The rest is what TensorRT insists on.
                    "ActivationSymmetric": True,
                    "WeightSymmetric": True,
                    "QuantizeBias": False,
                    "AddQDQPairToWeight": True,
                    "OpTypesToExcludeOutputQuantization": ["Conv"],
                },
            )
            unseen = _scenes(12, TEST_SCENES, RENEWALS if has_memory(model) else ())
            quality = Quality(_psnr_db(network, unseen), _psnr_db(candidate, unseen))
        finally:
            logging.disable(logging.NOTSET)
        if not quality.loss_db <= MAX_LOSS_DB:
            raise UnspeckleError(
                f"INT8 would lose {quality.loss_db:.2f} dB, over the limit of {MAX_LOSS_DB}; "
                "keep the float network, or give scans that are more varied"
            )
        write_atomically(output, candidate.read_bytes())
    return quality
