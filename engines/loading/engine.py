"""An engine with its weights loaded."""

import logging
import threading
from pathlib import Path

from ..catalogue import DEFAULT_ENGINE, ENGINES, Engine
from ..errors import DamagedNetworkError, UnspeckleError
from ..masks.overlays import OverlayNetwork
from ..masks.strips import StripNetwork
from ..runtimes import Backend, open_backend
from ..scanner.file import read_scanner

log = logging.getLogger(__name__)


class LoadedEngine:
    """Any number of cines may share one."""

    def __init__(self, engine: Engine, file: Path, runtime: str, threads: int | None, scanner: Path | None) -> None:
        self.scanner = read_scanner(scanner) if scanner else None
        self.general, self.threads = open_backend(runtime, file, threads), threads
        self.adapted: Backend | None = None  # for frames that the scanner file fits
        if self.scanner and engine.name == DEFAULT_ENGINE and (network := self.scanner.network_path()):
            try:
                self.adapted = open_backend(runtime, network, threads)
            except DamagedNetworkError as error:
                raise UnspeckleError(f"the network in {scanner} is damaged; calibrate again") from error
        elif self.scanner:
            log.info("The scanner file holds no adapted %s, so that runs as it is", engine.name)
        self._is_shipped = engine in ENGINES.values()
        self._reported: str | None = None
        self.overlays, self.strips = OverlayNetwork(threads), StripNetwork()
        self.lock = threading.Lock()  # the networks reuse their buffers

    @property
    def gpu_failure(self) -> str:
        return self.general.gpu_failure or (self.adapted.gpu_failure if self.adapted else "")

    def backend_for(self, misfit: str | None) -> Backend:
        if misfit and misfit != self._reported:
            log.warning("The scanner file is not applied: %s. Calibrate again with these settings", misfit)
        self._reported = misfit
        return self.adapted if self.adapted and not misfit else self.general

    def rescales(self, backend: Backend) -> bool:
        """A user's own engine, and a network adapted to a scanner, were made for the frame's own scale."""
        return self._is_shipped and backend is self.general

    def prepare_for_any_shape(self) -> None:
        for backend in filter(None, (self.general, self.adapted)):
            if backend.cpu:
                backend.cpu.prepare_for_any_shape()
