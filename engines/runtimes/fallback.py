"""A session on a GPU, with one on the CPU behind it."""

from concurrent.futures import Future
from functools import partial

from ..compute.background import in_background
from ..masks.mask import Reading
from .backend import Backend
from .contract import Draft, Geometry, Job, Result, Session
from .cpu import CpuSession
from .gpu.drivers.contract import GpuError


class FallbackSession:
    """The CPU makes the first frame's masks, as they decide whether this geometry is the right one at all.

    The GPU's session is then prepared, and proven on that frame, in the background. With `wait`, the frame waits for
    it. Without, the CPU despeckles until it is ready. If the GPU fails, the CPU does that frame and all that follow,
    unless the backend insists on the GPU.
    """

    def __init__(self, backend: Backend, cpu: CpuSession, geometry: Geometry, *, wait: bool) -> None:
        self._backend = backend
        self._cpu = cpu
        self._geometry = geometry
        self._wait = wait
        self._gpu: Future[Session] | None = None

    def start(self, job: Job) -> Draft:
        if draft := self._start_on_gpu(job):
            return draft
        reading = self._cpu.read(job)
        return Draft(reading, partial(self._finish, job, reading))

    def forget(self) -> None:
        self._cpu.forget()
        self._gpu = None

    def _finish(self, job: Job, reading: Reading) -> Result:
        if self._gpu is None:
            self._gpu = self._open_gpu(job, reading)
            if draft := self._start_on_gpu(job):
                return draft.finish()
        return self._cpu.finish(job, reading)

    def _open_gpu(self, job: Job, reading: Reading) -> Future[Session] | None:
        gpu, prover, geometry = self._backend.gpu, self._backend.prover, self._geometry
        if gpu is None:
            return None
        opening = gpu.open(geometry)
        if prover is None or geometry in prover.proven:
            return opening

        def proven() -> Session:
            session = opening.result()
            prover.prove(session, geometry, job, reading)
            return session

        return in_background(proven, "proof")

    def _start_on_gpu(self, job: Job) -> Draft | None:
        """None if the GPU is not ready, or has failed."""
        if self._backend.gpu is None:  # another cine may have seen it fail
            self._gpu = None
        if self._gpu is None or not (self._wait or self._gpu.done()):
            return None
        try:
            draft = self._gpu.result().start(job)
        except GpuError as error:
            self._gpu = None
            self._backend.give_up_gpu(error)
            return None
        self._cpu.forget()  # it misses this frame, so its past would be stale
        return draft
