"""Frames to check and time a GPU on, and a network that needs no TensorRT."""

from collections.abc import Sequence
from contextlib import ExitStack

import cv2
import numpy as np

from ...engines.masks.layout import Area, ScreenLayout, with_tint_of
from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Layout, Pixels
from ...engines.runtimes.contract import Job
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.work import BoundNetwork, Size

BIG_SCAN = Box(460, 110, 1000, 900)  # where `big_screens` show their scan


class FixedNetwork:
    """Always gives the same image."""

    def __init__(self, output: Floats, sampler_steps: int = 0) -> None:
        self._output = output
        self.real_bits = 8 * output.itemsize
        self.sampler_steps = sampler_steps

    def bind(self, size: Size, sources: Sequence[int], target: int, driver: Driver, owner: ExitStack) -> BoundNetwork:
        self._driver = driver
        self._pinned = driver.allocate_pinned(self._output.nbytes, owner)
        self._target = target
        self.upload()
        return BoundNetwork(enqueue=lambda: None, capturable=lambda: True)

    def upload(self) -> None:
        """After the image has been changed in place."""
        self._pinned[:] = self._output.view(np.uint8).ravel()
        self._driver.upload(self._pinned, self._target)


def speckle(layout: Layout) -> Pixels:
    """Log-compressed Rayleigh speckle on a ramp, with a cyst, and tinted if it is colour."""
    rows, columns = np.indices(layout.shape[:2])
    echo = np.random.default_rng(0).normal(size=(2, *rows.shape))
    for axis in (1, 1, 2, 2, 2, 2):
        echo = (echo + np.roll(echo, 1, axis)) / 1.6
    cyst = np.hypot(rows - layout.height / 2, columns - layout.width / 2) < layout.height / 8
    grey = (0.4 + 0.3 * columns / layout.width - 0.45 * cyst + np.log10(np.hypot(*echo)) / 3).clip(0, 1)
    image = grey if layout.channels == 1 else grey[..., None] * [1, 0.85, 0.6]
    return np.asarray(np.rint(image * layout.white), layout.dtype)


def screen(layout: Layout) -> Pixels:
    """With a margin, a panel and a patch of flow."""
    frame = speckle(layout)
    height, width = layout.height, layout.width
    frame[:, : width // 8] = 0
    frame[height // 8 : height // 4, width // 2 :] = layout.white // 5
    frame[height // 2 : -height // 4, width // 4 : width // 2] = (layout.white, 0, 0)[: layout.channels]
    return frame


def big_screens(count: int) -> list[Pixels]:
    """1920×1080 in colour, with a drifting scan that was enlarged to 1000×900, and a clock."""
    scan = cv2.resize(screen(Layout(450, 500 + count, 3, 8)), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    frames = list(np.zeros((count, 1080, 1920, 3), np.uint8))
    for index, frame in enumerate(frames):
        frame[BIG_SCAN.slices] = scan[:, index : index + BIG_SCAN.width]
        cv2.putText(frame, f"12:08:{index:02d}", (1600, 40), 0, 0.9, (255, 255, 255), 2)
    return frames


def unmasked_job(frame: Pixels) -> Job:
    """Every pixel is tissue."""
    everything = Area.given(np.full(frame.shape[:2], 255, np.uint8))
    return Job(frame, ScreenLayout(everything, spares_graphics=False), 8 * frame.itemsize)


def masked_job(frame: Pixels, box: Box | None = None) -> Job:
    """Panels, graphics and colour are spared. The image area is the box, or else the whole frame."""
    box = box or Box(0, 0, frame.shape[1], frame.shape[0])
    bits = 8 * frame.itemsize
    inside = np.full((box.height, box.width), 255, np.uint8)
    area = Area(box, inside, speckled=inside, solid=np.zeros_like(inside))
    return Job(frame, with_tint_of(frame, bits, ScreenLayout(area)), bits)
