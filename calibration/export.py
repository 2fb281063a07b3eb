"""Turns a trained network into an engine file."""

import copy
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..engines.atomic import write_atomically

OPSET = 18  # the newest that TensorRT 10 on Jetson and OpenVINO both take in full


@dataclass(frozen=True)
class Signature:
    input: str
    output: str
    shape: tuple[int | None, ...]  # None is any multiple of `stride`
    stride: int


def export_onnx(network: nn.Module, signature: Signature, path: Path) -> None:
    network = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    free = [axis for axis, size in enumerate(signature.shape) if size is None]
    sizes = {axis: signature.stride * torch.export.Dim(f"blocks{axis}", min=1, max=1024) for axis in free}
    example = torch.zeros([size or (axis + 2) * signature.stride for axis, size in enumerate(signature.shape)])
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists every absent torchvision operator
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[signature.input],
            output_names=[signature.output],
            dynamic_shapes=(sizes,),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    graph = model.graph
    # The exporter notes stack traces, and with them this machine's paths.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    write_atomically(path, model.SerializeToString())
