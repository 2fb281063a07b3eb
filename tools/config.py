"""`--config FILE.toml`: any command's options, under their long names."""

import difflib
import inspect
import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from ..engines.catalogue import UNFILTERED
from ..engines.errors import UnspeckleError
from ..stream.endpoints.addresses import redacted
from ..stream.sinks import is_file_sink
from ..stream.sources import is_file_source

_HELP = "A TOML file of these options. The command line wins."
Parameter = Any  # Typer's, which it does not export


def _looks_like_a_path(text: str) -> bool:
    return bool(Path(text).suffix) or Path(text).name != text


def _is_no_peer(text: str) -> bool:
    from ..calibration.evaluation.peers import PEERS  # only now, as it would slow every other command's start

    return text not in (*PEERS, UNFILTERED)


# Options that take text, and when that text is a path. Those that are declared as a `Path` always are.
_IS_PATH: dict[str, Callable[[str], bool]] = {
    "source": is_file_source,
    "to": is_file_sink,
    "engine": _looks_like_a_path,
    "recipe": _looks_like_a_path,
    "peer": _is_no_peer,
    "output": bool,
    "mask": bool,
    "scanner": bool,
}


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """The command with one more option, whose file replaces the defaults of the others."""
    parameters = list(inspect.signature(command).parameters.values())
    if not parameters:
        return command
    declared_paths = {each.name for each in parameters if _mentions_path(each.annotation)}

    def load(context: typer.Context, file: Path | None) -> None:
        if file is not None:
            context.default_map = _defaults(file, context, declared_paths)

    def run(config: None, **values: Any) -> None:
        command(**values)

    option = Annotated[Path | None, typer.Option(metavar="FILE", help=_HELP, is_eager=True, callback=load)]
    parameters.append(inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def allow_switching_off(parameters: list[Parameter]) -> None:
    """Gives each flag its --no- form, so that the command line can undo what a file has switched on."""
    for parameter in parameters:
        if _is_flag(parameter) and not parameter.secondary_opts:
            parameter.secondary_opts = [f"--no-{_key(parameter)}"]


def _defaults(file: Path, context: typer.Context, declared_paths: set[str]) -> dict[str, object]:
    by_key = {_key(each): each for each in context.command.params if each.name != "config"}
    by_opposite = {name.removeprefix("--"): each for each in by_key.values() for name in each.secondary_opts}
    defaults: dict[str, object] = {}
    for written_key, value in _read(file).items():
        key = written_key.replace("_", "-")
        parameter = by_key.get(key) or by_opposite.get(key)
        if parameter is None:
            raise _unknown_key(file, written_key, value, context.info_name, list(by_key))
        if parameter.name in defaults:
            raise UnspeckleError(f"{file} sets {_key(parameter)} twice; remove one")
        try:
            if _is_flag(parameter):
                defaults[parameter.name] = _truth(value) if key in by_key else not _truth(value)
            else:
                is_path = bool if parameter.name in declared_paths else _IS_PATH.get(key, lambda text: False)
                texts = [_beside(file, text) if is_path(text) else text for text in _texts(value, parameter.multiple)]
                defaults[parameter.name] = texts if parameter.multiple else texts[0]
                parameter.process_value(context, defaults[parameter.name])  # now, so that its error names the file
        except typer.BadParameter as error:
            raise UnspeckleError(f"{file} has a wrong {written_key}: {redacted(error.message).rstrip('.')}") from error
    return defaults


def _read(file: Path) -> dict[str, object]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UnspeckleError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        remedy = "write lines like budget-ms = 33, with text and paths in 'single quotes'"
        raise UnspeckleError(f"{file} is not valid TOML: {error}", remedy) from error


def _unknown_key(file: Path, key: str, value: object, command: str | None, known: list[str]) -> UnspeckleError:
    if isinstance(value, dict):
        return UnspeckleError(f"{file} has a section [{key}]; remove that line, as the file is for one command")
    closest = difflib.get_close_matches(key.lower(), known, 1)
    remedy = f"did you mean {closest[0]}?" if closest else f"see `unspeckle {command} --help`"
    return UnspeckleError(f"{file} has the key {key!r}, which is no option of {command}", remedy)


def _truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise typer.BadParameter("give true or false, without quotes")
    return value


def _texts(value: object, may_repeat: bool) -> list[str]:
    """As they would be typed on the command line."""
    if isinstance(value, list) and not may_repeat:
        raise typer.BadParameter("give one value, not a list")
    values = value if isinstance(value, list) else [value]
    if any(isinstance(each, bool) or not isinstance(each, str | int | float) or each == "" for each in values):
        raise typer.BadParameter("give a number, or a text that is not empty")
    return [str(each) for each in values]


def _beside(file: Path, path: str) -> str:
    if any(character < " " for character in path):  # as "C:\temp\new.mkv" has a tab and a line break
        raise typer.BadParameter("a backslash in double quotes is an escape; put the path in 'single quotes'")
    return os.path.join(file.absolute().parent, os.path.expanduser(path))  # which keeps a slash at the end


def _key(parameter: Parameter) -> str:
    """An option's long name, or an argument's name."""
    longest: str = max(parameter.opts, key=len)
    return longest.removeprefix("--").replace("_", "-")


def _is_flag(parameter: Parameter) -> bool:
    return bool(getattr(parameter, "is_flag", False))


def _mentions_path(annotation: object) -> bool:
    return annotation is Path or any(map(_mentions_path, get_args(annotation)))
