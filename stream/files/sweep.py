"""The poses in a tracked Plus sequence."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...engines.pixels.arrays import Floats

_POSE_FIELD = re.compile(r"Seq_Frame(?P<index>\d+)_(?P<name>.+)Transform")


@dataclass(frozen=True)
class Sweep:
    """Plus calibrates a probe for pictures whose x runs to its marked side, and whose y runs away from it."""

    poses: Mapping[int, Mapping[str, Floats]]  # 4×4 matrices, by frame and then by a name such as ProbeToTracker
    is_mirrored: bool  # its x runs the other way
    is_upside_down: bool


def read_sweep(fields: Mapping[str, str]) -> Sweep | None:
    """None if it has no poses. That of a tool that the tracker had lost is left out."""
    poses: dict[int, dict[str, Floats]] = defaultdict(dict)
    for key, text in fields.items():
        field = _POSE_FIELD.fullmatch(key)
        if field and fields.get(f"{key}Status", "OK").upper() == "OK" and (matrix := _matrix(text)) is not None:
            poses[int(field["index"])][field["name"]] = matrix
    if not poses:
        return None
    orientation = fields.get("UltrasoundImageOrientation", "MF")
    return Sweep(dict(poses), is_mirrored=orientation[:1] == "U", is_upside_down=orientation[1:2] == "N")


def _matrix(text: str) -> Floats | None:
    try:
        matrix = np.array(text.split(), float).reshape(4, 4)
    except ValueError:
        return None
    return matrix if np.isfinite(matrix).all() else None
