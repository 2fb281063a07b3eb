"""Imports of libraries that would otherwise report their use."""

import os
import sys
from importlib import import_module
from typing import Any


def import_openvino() -> Any:
    # OpenVINO reports each import through this package, and takes a stub when it cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return import_module("openvino")


def import_onnx_runtime(part: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as it loads
    return import_module(f"onnxruntime.{part}")
