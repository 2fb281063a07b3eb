"""Copies of a cine's state, from which filtering can go on with the very same pixels.

A copy is made by pickling, in memory, so that nothing here has to know what a cine holds. Whatever its loaded engine
holds is shared and not copied, as are functions and the results of work in the background. So a cine must keep
no past in a closure, which the tests would show.
"""

import gc
import io
import pickle
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from types import FrameType, FunctionType, ModuleType
from typing import Any

from ...engines.despeckler import Despeckler
from ...engines.runtimes.contract import GPU_RUNTIME
from ...stream.files.contract import Recording

CHECKPOINT_BYTES = 512 << 20
PASSES_SPARED = 2  # Beside has two under way
_CODE = (type, ModuleType, FunctionType, FrameType)  # through which all of the program could be reached


def _reachable(root: object, beyond: Mapping[int, object]) -> dict[int, object]:
    """By their ids, the objects that `root` holds, other than code and those of `beyond`."""
    found: dict[int, object] = {}
    pending = [root]
    while pending:
        item = pending.pop()
        if id(item) not in found and id(item) not in beyond and not isinstance(item, _CODE):
            found[id(item)] = item
            pending += gc.get_referents(item)
    return found


@dataclass(frozen=True, eq=False)
class Checkpoint:
    index: int  # of the next frame to filter
    pickled: bytes
    shared: dict[str | int, object]  # by the names that stand for them in the pickle

    @classmethod
    def of(cls, state: object, index: int, despeckler: Despeckler, recording: Recording) -> "Checkpoint | None":
        """None if the state cannot be copied."""
        if despeckler.runtime == GPU_RUNTIME:  # the past is in the card's memory
            return None
        names = {id(despeckler): "despeckler", id(recording): "recording"}
        shareable = _reachable(despeckler.loaded, {}) | {id(despeckler): despeckler, id(recording): recording}
        futures = [each for each in _reachable(state, shareable).values() if isinstance(each, Future)]
        wait(futures)  # as they may be changing the state
        shared: dict[str | int, object] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: object) -> str | int | None:
                if id(item) in names:
                    return names[id(item)]
                if isinstance(item, str | int):  # which the ids themselves are
                    return None
                if id(item) in shareable or isinstance(item, Future | FunctionType):
                    shared[id(item)] = item
                    return id(item)
                return None

        with io.BytesIO() as file:
            try:
                Pickler(file, protocol=5).dump(state)
            except (TypeError, pickle.PicklingError):  # it holds a library's own object, which the engine has let go
                return None
            return cls(index, file.getvalue(), shared)

    def restore(self, despeckler: Despeckler, recording: Recording) -> Any:
        """A new copy of the state. `despeckler` runs on the same loaded engine, at any strength."""
        known = self.shared | {"despeckler": despeckler, "recording": recording}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str | int) -> object:
                return known[name]

        return Unpickler(io.BytesIO(self.pickled)).load()


class Checkpoints:
    """Those of several passes, within CHECKPOINT_BYTES. Over that, old passes go, and the others are thinned evenly."""

    def __init__(self) -> None:
        self._passes: dict[Hashable, dict[int, Checkpoint]] = {}  # the most recently used comes last

    def latest(self, key: Hashable, up_to: int) -> Checkpoint | None:
        kept = self._use(key)
        return kept[max(earlier)] if (earlier := [index for index in kept if index <= up_to]) else None

    def add(self, key: Hashable, checkpoint: Checkpoint) -> None:
        self._use(key)[checkpoint.index] = checkpoint
        while sum(len(each.pickled) for kept in self._passes.values() for each in kept.values()) > CHECKPOINT_BYTES:
            if len(self._passes) > PASSES_SPARED:
                del self._passes[next(iter(self._passes))]
            else:
                fullest = max(self._passes.values(), key=len)
                del fullest[min(_gaps_without(sorted(fullest)), default=(0, max(fullest)))[1]]

    def _use(self, key: Hashable) -> dict[int, Checkpoint]:
        self._passes[key] = self._passes.pop(key, {})
        return self._passes[key]


def _gaps_without(indices: list[int]) -> Iterator[tuple[int, int]]:
    """For each but the last: how many frames would lie between its neighbours, and itself."""
    for before, index, after in zip([0, *indices], indices, indices[1:], strict=False):
        yield after - before, index
