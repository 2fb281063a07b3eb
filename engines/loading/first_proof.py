"""Proves a GPU on a small made-up frame as the engine loads, so that a run knows its runtime from the start."""

import cv2
import numpy as np

from ... import __version__
from ..masks.layout import Area, ScreenLayout, with_tint_of
from ..masks.overlays import OverlayNetwork
from ..masks.reading import MaskReader
from ..pixels.arrays import Pixels
from ..runtimes.backend import Backend
from ..runtimes.contract import Job
from ..runtimes.gpu.drivers.contract import GpuError
from ..runtimes.gpu.runtime import GpuRuntime
from ..runtimes.proof import GpuProver, WrongPictureError
from ..storage.cache import CacheEntry

SAMPLE_SIZE = (96, 128)
_PASSED = b"passed"


def prove_gpu(backend: Backend, overlays: OverlayNetwork) -> None:
    """Gives the GPU up if it fails. The verdict is remembered for this card, driver, network and version."""
    if not (backend.gpu and backend.prover):
        return
    entry = CacheEntry((*backend.gpu.identity, __version__), ".verdict")
    try:
        verdict = entry.read()
        if verdict is None:
            verdict = _verdict(backend.gpu, backend.prover, overlays)
            entry.write(verdict)
            backend.gpu.free_idle()  # no real frame is likely to have the sample's size
        if verdict != _PASSED:
            raise WrongPictureError(verdict.decode())
    except GpuError as error:
        backend.give_up_gpu(error)


def _verdict(gpu: GpuRuntime, prover: GpuProver, overlays: OverlayNetwork) -> bytes:
    frame = _sample()
    layout = with_tint_of(frame, 8, ScreenLayout(Area.given(np.full(SAMPLE_SIZE, 255, np.uint8))))
    job = Job(frame, layout, bits=8)
    reading = MaskReader().read(layout, frame, job.bits, overlays, is_cut=True)
    try:
        prover.prove(gpu.prepare(job.geometry()), job.geometry(), job, reading)
    except WrongPictureError as error:
        return error.cause.encode()
    return _PASSED


def _sample() -> Pixels:
    """Tinted speckle with a cyst and a caliper."""
    echo = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(*SAMPLE_SIZE, 2)), (0, 0), 2, sigmaY=1)
    cyst = cv2.circle(np.zeros(SAMPLE_SIZE), (40, 48), 14, 80, -1)
    grey = 200 + 85 * np.log10(np.linalg.norm(echo, axis=2)) - cyst
    tinted = (grey[..., None] * (1, 0.9, 0.8)).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.drawMarker(tinted, (96, 48), (255, 255, 255)))
