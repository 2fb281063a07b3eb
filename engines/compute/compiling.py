"""How numba compiles our inner loops. Importing a `loops` module compiles it, or loads it from numba's cache."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache

from ..storage.cache import warn_of_no_cache

# Without the GIL, so that a plain thread pool runs them in parallel. numba's own pool aborts the process when two
# threads use it at once, as a live run's trials do.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache raises when its folder is full or one of its files is damaged. This one does without."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file raises all kinds
            self._forget()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception as error:  # saving unpickles the index too
            # numba writes the index before the code, so the index may now point at an older version's code.
            self._forget()
            _warn(getattr(error, "strerror", None) or "one of its files is damaged")

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def _warn(cause: str) -> None:
    warn_of_no_cache("compiled loops", cause, "NUMBA_CACHE_DIR")


def compiled(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compiles the decorated function at once, for this signature or list of signatures and no other."""

    def compile_now(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**_OPTIONS)(function)
        try:
            dispatcher._cache = _OptionalCache(function)  # as `cache=True` does, which takes no other class
        except RuntimeError:
            _warn("neither the install nor the home folder can be written to")
        for each in signature if isinstance(signature, list) else [signature]:
            dispatcher.compile(each)
        dispatcher.disable_compile()
        return dispatcher

    return compile_now


def given(dtype: Any, dimensions: int = 2) -> Any:
    """An input in row order. Frames from a socket cannot be written to, which numba takes for another type."""
    return types.Array(dtype, dimensions, "C", readonly=True)
