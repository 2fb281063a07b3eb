"""An engine and the overlay network as TensorRT plans. A plan takes any size up to its limit."""

from pathlib import Path

from ....catalogue import PLAN_SUFFIXES
from ....masks.overlays import NETWORK as OVERLAYS
from ....storage.cache import digest
from ...contract import Geometry
from ..drivers.contract import Driver
from ..work import GpuNetwork
from .building import USUAL_SIDE, BuildSpec, covering_side
from .library import Library
from .plan import Plan


class TensorRtNetworks:
    def __init__(self, network: Path, library: Library, driver: Driver, precision: str = "fp16") -> None:
        self._network = network
        self._library = library
        self._precision = precision
        self._card = (driver.sm, driver.device_name)
        self.note = f"{library.edition} {library.api.__version__}"
        weights = [digest(each.read_bytes()) for each in (network, OVERLAYS)]
        self.identity: tuple[object, ...] = (self.note, precision, *weights)
        self._plans: dict[tuple[Path, int], Plan] = {}
        with driver.current():
            for each in (network, OVERLAYS):
                self._plan(each, USUAL_SIDE)

    def for_geometry(self, geometry: Geometry) -> tuple[GpuNetwork, GpuNetwork]:
        area_side = covering_side(geometry.area.height, geometry.area.width) if geometry.spares_graphics else USUAL_SIDE
        return self._plan(self._network, covering_side(*geometry.working_size)), self._plan(OVERLAYS, area_side)

    def prepared(self) -> None:
        for plan in self._plans.values():
            plan.save_kernels()

    def _plan(self, network: Path, longest_side: int) -> Plan:
        is_prebuilt = network.suffix.lower() in PLAN_SUFFIXES
        key = (network, USUAL_SIDE if is_prebuilt else longest_side)
        if key in self._plans:
            return self._plans[key]
        if is_prebuilt:
            plan = Plan(self._library, network.read_bytes(), network.name, self._card)
        else:
            plan = Plan.cached_or_built(self._library, BuildSpec(network, self._precision, *self._card, longest_side))
        self._plans[key] = plan
        return plan
