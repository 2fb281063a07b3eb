"""How Plus lays out RF and IQ in a frame, as its UltrasoundImageType and UltrasoundImageOrientation state."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...engines.errors import UnspeckleError
from .meanings import Numbers
from .numeric import Placement
from .plus_header import Header

_REAL, _IQ_IN_LINE, _IQ_BY_LINE = "RF_REAL", "RF_IQ_LINE", "RF_I_LINE_Q_LINE"


@dataclass(frozen=True)
class RfLayout:
    kind: str
    # Where the x and the y axis point: F is far from the probe and N near it, M its marked side and U the other.
    orientation: str

    @classmethod
    def stated_in(cls, header: Header, path: Path) -> Self | None:
        kind = header.fields.get("UltrasoundImageType", "").upper()
        if not kind.startswith("RF"):
            return None
        layout = cls(kind, header.fields.get("UltrasoundImageOrientation", "FM").upper())
        paired_axis = "x" if (kind == _IQ_IN_LINE) == layout._beams_are_rows else "y"
        lacks_a_half = kind != _REAL and header.block.size(paired_axis) % 2
        if kind not in (_REAL, _IQ_IN_LINE, _IQ_BY_LINE) or header.block.channels > 1 or lacks_a_half:
            raise UnspeckleError(f"{path} is not laid out as its {kind[:24]} says", "have Plus convert it to B-mode")
        return layout

    @property
    def _beams_are_rows(self) -> bool:
        return not self.orientation.startswith(("M", "U"))

    @property
    def upright_orientation(self) -> str:
        return "UF" if "U" in self.orientation else "MF"

    def upright(self, stored: Numbers) -> Numbers:
        """As (depth, line), with the probe at the top."""
        echoes = stored.T if self._beams_are_rows else stored
        if self.kind == _IQ_IN_LINE:
            echoes = echoes[0::2] + 1j * echoes[1::2]
        elif self.kind == _IQ_BY_LINE:
            echoes = echoes[:, 0::2] + 1j * echoes[:, 1::2]
        return np.ascontiguousarray(
            echoes[::-1] if "N" in self.orientation else echoes, self.upright_type(stored.dtype)
        )

    def upright_type(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        return stored if self.kind == _REAL else np.dtype(np.complex128)

    def upright_placement(self, stored: Placement) -> Placement:
        across, down, between = stored.steps
        if (across, down) == (1, 1):  # which Plus writes for want of a spacing
            return Placement()
        if self._beams_are_rows:
            across, down = down, across
        if self.kind == _IQ_IN_LINE:
            down *= 2
        elif self.kind == _IQ_BY_LINE:
            across *= 2
        return Placement((across, down, between))
