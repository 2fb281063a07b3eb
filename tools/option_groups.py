"""Lets a command take a dataclass of options as one parameter, and pass it on to another command."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with a parameter for each field of a group."""
    groups: dict[str, Any] = {}
    spread: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            spread += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            spread.append(parameter)
    spread = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]

    def run(**values: Any) -> None:
        for name, group in groups.items():
            members = {field.name: values.pop(field.name) for field in fields(group)}
            values[name] = group(**members)
        command(**values)

    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in spread}
    return run


def flags(*groups: Any, **values: object) -> list[str]:
    """Options as the words of a command line. Of a group, only what differs from its default is given."""
    for group in groups:
        for field in fields(group):
            value = getattr(group, field.name)
            if value != field.default:
                values[field.name] = value
    words = []
    for name, value in values.items():
        repeats = value if isinstance(value, list) else [value]
        words += [_flag(name, each) for each in repeats if each is not None]
    return words


def _flag(name: str, value: object) -> str:
    option = name.replace("_", "-")
    if value is True:
        return f"--{option}"
    if value is False:
        return f"--no-{option}"
    return f"--{option}={value}"
