"""Finds one's way in a network as OpenVINO holds it."""

from typing import Any


def input_names(model: Any) -> tuple[str, ...]:
    return tuple(each.any_name for each in model.inputs)


def last_layer(model: Any) -> Any:
    return model.get_results()[0].input_value(0).get_node()


def layers(model: Any, kind: str) -> list[Any]:
    return [layer for layer in model.get_ordered_ops() if layer.get_type_name() == kind]


def tensor_named(model: Any, name: str) -> Any:
    """None if there is none."""
    tensors = (tensor for layer in model.get_ordered_ops() for tensor in layer.outputs())
    return next((tensor for tensor in tensors if name in tensor.get_names()), None)


def readers_of(tensor: Any) -> list[Any]:
    return [reader.get_node() for reader in tensor.get_target_inputs()]
