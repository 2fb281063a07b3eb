"""Tells a user which extra a command needs."""

from importlib.util import find_spec

from ..engines.errors import UnspeckleError


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UnspeckleError(f"this needs {', '.join(missing)}; in the unspeckle folder run: pip install '.[{extra}]'")
