"""Hands work from one thread to another, where only the latest matters."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Latest(Generic[T]):
    def __init__(self) -> None:
        self._item: T | None = None
        self._changed = threading.Condition()

    def put(self, item: T) -> bool:
        """True if that replaced one that nobody had taken."""
        with self._changed:
            replaced = self._item is not None
            self._item = item
            self._changed.notify()
        return replaced

    def take(self, patience_s: float) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None, patience_s)
            item = self._item
            self._item = None
        return item
