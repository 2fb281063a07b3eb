"""Turns a trained network into an engine file."""

import copy
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from ...engines.runtimes.contract import STRIDE, UNET_CELLS, UNET_STEM
from ...engines.runtimes.memory.contract import MEMORY_INPUTS, MEMORY_OUTPUTS, NEWS, RUNNING_MEAN
from ...engines.storage.atomic import write_atomically
from ..networks.memory import MemoryUNet
from ..networks.prssd import RealTimeUNet

OPSET = 18  # the newest that TensorRT 10 on Jetson and OpenVINO both take in full

Shape = tuple[int | None, ...]  # None is any multiple of the stride
IMAGE: Shape = (1, 1, None, None)
PAST: Shape = (1, 2, None, None)


def export_despeckler(network: nn.Module, path: Path) -> Path:
    return export_onnx(network, {"image": IMAGE}, "despeckled", STRIDE, path)


def export_with_memory(network: nn.Module, path: Path) -> Path:
    return export_onnx(network, dict(zip(MEMORY_INPUTS, (IMAGE, PAST), strict=True)), MEMORY_OUTPUTS, STRIDE, path)


def load_exported(network: nn.Module, path: Path) -> None:
    network.load_state_dict(exported_weights(network, path))


def exported_weights(network: nn.Module, path: Path) -> dict[str, torch.Tensor]:
    """Exporting keeps the layers' names, but for those whose gains it folds in. They are known by their order."""
    graph = onnx.load(path).graph
    weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    wanted = network.state_dict()
    named = wanted.keys() | dict(network.named_buffers()).keys()
    folded = [name for node in graph.node if node.op_type == "Conv" for name in node.input[1:] if name not in named]
    gains = network.folded_gains() if isinstance(network, RealTimeUNet | MemoryUNet) else {}
    for (name, gain), stored in zip(gains.items(), folded, strict=True):
        weights[name] = weights[stored] / gain
    return {name: weights[name] for name in wanted}


def export_onnx(
    network: nn.Module, inputs: dict[str, Shape], output: str | Sequence[str], stride: int, path: Path
) -> Path:
    network = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    sizes = [stride * torch.export.Dim(f"blocks{axis}", min=1, max=1024) for axis in range(4)]
    free = tuple({axis: sizes[axis] for axis, size in enumerate(shape) if size is None} for shape in inputs.values())
    examples = tuple(
        torch.zeros([size or (axis + 2) * stride for axis, size in enumerate(shape)]) for shape in inputs.values()
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists every absent torchvision operator
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            examples,
            input_names=list(inputs),
            output_names=[output] if isinstance(output, str) else list(output),
            dynamic_shapes=free,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    graph = model.graph
    # The exporter notes stack traces, and with them this machine's paths.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    if isinstance(network, RealTimeUNet | MemoryUNet):
        _name_parts(graph)
    write_atomically(path, model.SerializeToString())
    return path


def _name_parts(graph: Any) -> None:
    """By these names the CPU knows that the network is ours, and where to take it apart."""
    maker_of = {name: node for node in graph.node for name in node.output}
    last = maker_of[graph.output[0].name]
    shuffle = maker_of[last.input[1]] if last.op_type == "Add" else last
    names, scan = {shuffle.input[0]: UNET_CELLS}, graph.input[0].name
    if len(graph.input) == len(MEMORY_INPUTS):
        scan = last.input[0]
        names |= {scan: RUNNING_MEAN, _made_from(graph, scan, "Sub"): NEWS}
    names[_made_from(graph, _made_from(graph, scan, "Pad"), "Conv")] = UNET_STEM
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    for value in graph.value_info:
        value.name = names.get(value.name, value.name)


def _made_from(graph: Any, tensor: str, layer_kind: str) -> str:
    (made,) = (node.output[0] for node in graph.node if node.op_type == layer_kind and tensor in node.input)
    return str(made)
