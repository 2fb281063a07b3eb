"""All that goes around an engine on the CPU."""

from collections.abc import Callable

import numpy as np

from ..pixels.arrays import Floats, Pixels
from ..pixels.scale import enlarged
from .contract import Geometry, Stamp, Work
from .loops import blend, steady


class CpuSession:
    """`infer` gives the scan's estimate from 0 to 1, in row order. It may be padded, and need not last."""

    def __init__(self, infer: Callable[[Work], Floats], geometry: Geometry) -> None:
        self._infer, self._geometry = infer, geometry
        self._estimate = np.empty(geometry.working_size, np.float32)
        self._enlarged: Floats | None = None

    def run(self, work: Work, frame: Pixels, stamp: Stamp) -> None:
        current, (height, width) = self._infer(work), self._estimate.shape
        stamp("inference")
        if work.tolerance:
            steady(current, self._estimate, work.tolerance)
        else:
            self._estimate[:] = current[:height, :width]
        stamp("temporal")
        estimate = self._enlarged = enlarged(self._estimate, self._geometry.scale, self._enlarged)
        place = (self._geometry.area.channels, work.box.x, work.box.y)
        blend(frame.reshape(len(frame), -1), *place, work.luma, work.tissue, estimate, work.white, work.strength)
