"""An engine with its weights loaded."""

import logging
import threading
from pathlib import Path

from ..catalogue import DEFAULT_ENGINE, ENGINES, Engine
from ..errors import DamagedNetworkError, UnspeckleError
from ..masks.cells import LayoutNetwork
from ..masks.overlays import OverlayNetwork
from ..masks.reading import MaskReader
from ..runtimes.backend import Backend, open_backend
from ..runtimes.contract import Geometry, Session
from ..runtimes.cpu import CpuSession
from ..runtimes.fallback import FallbackSession
from ..scanner.file import read_scanner
from .first_proof import prove_gpu

log = logging.getLogger(__name__)


class LoadedEngine:
    """Any number of cines may share one."""

    def __init__(self, engine: Engine, file: Path, runtime: str, threads: int | None, scanner: Path | None) -> None:
        self.threads = threads
        self.scanner = read_scanner(scanner) if scanner else None
        self.general = open_backend(runtime, file, threads)
        self.adapted: Backend | None = None  # for frames that the scanner file fits
        if self.scanner and engine.name == DEFAULT_ENGINE and (network := self.scanner.network_path()):
            try:
                self.adapted = open_backend(runtime, network, threads)
            except DamagedNetworkError as error:
                raise UnspeckleError(f"the network in {scanner} is damaged; calibrate again") from error
        elif self.scanner:
            log.info("The scanner file holds no adapted %s, so that runs as it is", engine.name)
        self.overlays = OverlayNetwork(threads)
        self.layouts = LayoutNetwork()
        self.lock = threading.Lock()  # the networks reuse their buffers
        self._is_shipped = engine in ENGINES.values()
        self._reported_misfit: str | None = None
        for backend in self._backends:
            prove_gpu(backend, self.overlays)

    @property
    def _backends(self) -> list[Backend]:
        return [self.general, self.adapted] if self.adapted else [self.general]

    @property
    def gpu_failure(self) -> str:
        return next((backend.gpu_failure for backend in self._backends if backend.gpu_failure), "")

    def backend_for(self, misfit: str | None) -> Backend:
        return self.adapted if self.adapted and not misfit else self.general

    def report_misfit(self, misfit: str | None) -> None:
        """Warns once for each new reason."""
        if misfit and misfit != self._reported_misfit:
            log.warning("The scanner file is not applied: %s. Calibrate again with these settings", misfit)
        self._reported_misfit = misfit

    def rescales(self, backend: Backend) -> bool:
        """A user's own engine, and a network adapted to a scanner, were made for the frame's own scale."""
        return self._is_shipped and backend is self.general

    def open_session(self, backend: Backend, geometry: Geometry, masks: MaskReader, *, wait: bool) -> Session:
        """Without `wait`, a new size compiles in the background while something slower stands in."""
        on_cpu = CpuSession(masks, self.overlays, backend.cpu, geometry, wait=wait)
        if backend.gpu is None:
            return on_cpu
        return FallbackSession(backend, on_cpu, geometry, wait=wait or backend.cpu is None)

    def prepare_for_any_shape(self) -> None:
        for backend in self._backends:
            if backend.cpu:
                backend.cpu.prepare_for_any_shape()
