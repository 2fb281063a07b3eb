"""Back ends that run a network, and everything around it, on whole frames."""

from pathlib import Path

from ..errors import UnspeckleError
from .contract import Runtime

RUNTIMES = ("auto", "tensorrt", "openvino")


def open_runtime(choice: str, network: Path, threads: int | None) -> Runtime:
    if choice == "tensorrt":
        raise UnspeckleError("this version has no TensorRT runtime; use --runtime openvino")
    from .openvino import OpenVinoRuntime

    return OpenVinoRuntime(network, threads)
