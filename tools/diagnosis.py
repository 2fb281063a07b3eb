"""What is available on this machine, and the command that installs what is not."""

from collections.abc import Iterator
from functools import partial
from importlib import metadata

from ..engines.catalogue import DEFAULT_ENGINE
from ..engines.errors import UnspeckleError
from ..engines.pixels.arrays import Layout
from ..engines.runtimes.gpu.drivers import open_driver
from ..engines.runtimes.gpu.kernels import cubin
from ..engines.runtimes.gpu.tensorrt.library import load_library
from ..stream.endpoints.gstreamer import load_gstreamer
from . import round_trips
from .gpu_check import parity
from .gpu_check.outcome import Outcome, attempt
from .gpu_check.samples import speckle


def _packages(remedy: str, *names: str) -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in names)
    except metadata.PackageNotFoundError as error:
        raise ImportError(f"{error.name} is not installed; run: pip install {remedy}") from error


def _openvino() -> str:
    found = _packages("openvino", "openvino")
    from ..engines.despeckler import Despeckler

    frame = speckle(Layout(96, 128, 1, 8))
    if Despeckler(runtime="openvino")(frame).std() >= frame.std():
        raise UnspeckleError(f"{DEFAULT_ENGINE} removes no speckle; install unspeckle again")
    return f"{found}; {DEFAULT_ENGINE} runs"


def _tensorrt() -> str:
    library = load_library()
    return f"{library.edition} {library.api.__version__}"


def _gpu() -> str:
    driver = open_driver()
    return f"{driver.device_name} (sm{driver.sm}), through {driver.name}"


def _nvrtc() -> str:
    _packages("cuda-bindings nvidia-cuda-nvrtc", "cuda-bindings")
    try:
        cubin(86)
    except UnspeckleError as error:
        raise ImportError(str(error)) from error
    return "the kernels compile"


def _gstreamer() -> str:
    try:
        return str(load_gstreamer()[0].version_string())
    except UnspeckleError as error:
        raise ImportError(str(error)) from error


def diagnose() -> Iterator[Outcome]:
    yield attempt("OpenVINO", _openvino)
    yield attempt("TensorRT", _tensorrt)
    yield attempt("NVRTC", _nvrtc)
    yield (gpu := attempt("GPU and driver", _gpu))
    if gpu.verdict == "passed":
        yield attempt("Kernel parity", lambda: parity.kernels_match(open_driver()))
        yield attempt("TensorRT parity", lambda: parity.step_matches(parity.tensorrt(open_driver(), "fp16"), 2))
    yield attempt("GStreamer", _gstreamer)
    yield attempt("Video codecs", round_trips.check_video)
    yield attempt("Image codecs", round_trips.check_images)
    yield attempt("DICOM codecs", round_trips.check_dicom)
    yield attempt("Sequence files", round_trips.check_sequences)
    yield attempt("Evaluation", partial(_packages, "'.[evaluate]'", "scikit-image", "PyWavelets", "scipy"))
    yield attempt("Training", partial(_packages, "'.[train]'", "torch", "onnx", "onnxscript", "safetensors"))
