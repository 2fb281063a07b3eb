"""A frame's way from its masks to the result, on the CPU."""

from ..masks.hiding import without_graphics
from ..masks.plan import Reading
from ..pixels.arrays import Pixels
from ..pixels.scale import shrunk
from .contract import Blend, Geometry, Runtime, Stamp, Work
from .temporal import NoiseTracker


class HostSession:
    def __init__(self, runtime: Runtime, geometry: Geometry, *, wait: bool) -> None:
        self._session, self._scale, self._noise = runtime.open(geometry, wait=wait), geometry.scale, NoiseTracker()

    def run(self, reading: Reading, frame: Pixels, bits: int, blend: Blend, stamp: Stamp) -> Pixels:
        white, result = (1 << bits) - 1, frame.copy()
        scan = without_graphics(shrunk(reading.luma, self._scale), shrunk(reading.graphics, self._scale))
        tolerance = self._noise.tolerance(scan, reading.tissue, white) * blend.steadies
        stamp("pre")
        self._session.run(
            Work(reading.box, reading.luma, reading.tissue, scan, white, blend.strength, tolerance), result, stamp
        )
        return result
