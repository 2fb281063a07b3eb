"""Sets a network's precision. TensorRT takes that from the ONNX file alone."""

from pathlib import Path
from typing import Any

from ....errors import UnspeckleError
from ....masks.overlays import NETWORK as OVERLAYS
from ...diffusion import SAMPLER_INPUTS
from ...memory.contract import MEMORY_INPUTS, MEMORY_OUTPUTS, memory_shapes
from ...telemetry import import_onnx_runtime
from .library import INSTALL


def read_network(path: Path) -> Any:
    """The ONNX model, with any frame size allowed."""
    try:
        import onnx
    except ModuleNotFoundError as error:
        raise UnspeckleError(f"this needs onnx; {INSTALL}") from error
    try:
        model = onnx.load(path)
        onnx.checker.check_model(model)
    except Exception as error:  # protobuf's and onnx's failures share no narrower base
        raise UnspeckleError(f"{path} is not a readable ONNX network; export it again") from error
    graph = model.graph
    if path == OVERLAYS:
        return model
    if has_memory(model):
        _free_sizes_with_memory(graph, path)
    else:
        _free_sizes(model, path)
    graph.ClearField("value_info")
    return model


def _free_sizes(model: Any, path: Path) -> None:
    graph = model.graph
    constants = {constant.name for constant in graph.initializer}
    inputs = [tensor for tensor in graph.input if tensor.name not in constants]
    images = [*inputs[:2], *graph.output]  # a sampler's third input is its step
    shapes = [tensor.type.tensor_type.shape.dim for tensor in images]
    has_right_tensors = (is_sampler(model) or len(inputs) == 1) and len(graph.output) == 1
    if not has_right_tensors or any(len(shape) != 4 or shape[1].dim_value > 1 for shape in shapes):
        raise UnspeckleError(f"{path} must map one (1, 1, H, W) float image to another; export it so")
    for batch, channels, height, width in shapes:
        batch.dim_value = channels.dim_value = 1
        height.dim_param, width.dim_param = "height", "width"


def _free_sizes_with_memory(graph: Any, path: Path) -> None:
    shapes = {tensor.name: tensor.type.tensor_type.shape.dim for tensor in (*graph.input, *graph.output)}
    wanted = memory_shapes(-1, -1)
    if shapes.keys() != wanted.keys() or any(len(shape) != 4 for shape in shapes.values()):
        raise UnspeckleError(f"{path} takes a past, so it must give {' and '.join(MEMORY_OUTPUTS)}; see docs/python.md")
    for name, (batch, channels, height, width) in shapes.items():
        batch.dim_value, channels.dim_value = wanted[name][:2]
        height.dim_param, width.dim_param = ("rows", "columns") if name == "gates" else ("height", "width")


def has_memory(model: Any) -> bool:
    return tuple(tensor.name for tensor in model.graph.input) == MEMORY_INPUTS


def is_sampler(model: Any) -> bool:
    return tuple(tensor.name for tensor in model.graph.input) == SAMPLER_INPUTS


def is_quantized(model: Any) -> bool:
    return any(node.op_type == "QuantizeLinear" for node in model.graph.node)


def with_precision(path: Path, precision: str) -> bytes:
    """A quantized network stays as it is, whatever is asked: its scales decide."""
    model = read_network(path)
    if precision == "fp16" and not is_quantized(model):
        # These would be left in FP32, with a cast on each side.
        converter = import_onnx_runtime("transformers.float16")
        blocked = [name for name in converter.DEFAULT_OP_BLOCK_LIST if name not in ("Resize", "Min", "Max")]
        model = converter.convert_float_to_float16(model, op_block_list=blocked)
    return bytes(model.SerializeToString())
