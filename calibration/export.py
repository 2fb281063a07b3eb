"""Turns a trained network into an engine file."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..engines.atomic import write_atomically
from ..engines.runtimes.contract import STRIDE

OPSET = 18  # the newest that TensorRT 10 on Jetson and OpenVINO both take in full


def export_onnx(network: nn.Module, path: Path) -> None:
    network = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    rows, columns = (STRIDE * torch.export.Dim(name, min=1, max=256) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists every absent torchvision operator
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 1, 3 * STRIDE, 4 * STRIDE),),
            input_names=["image"],
            output_names=["despeckled"],
            dynamic_shapes=({2: rows, 3: columns},),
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
