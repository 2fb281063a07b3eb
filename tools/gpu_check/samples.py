"""Frames to check and time a GPU on, and a network that needs no TensorRT."""

from collections.abc import Sequence
from contextlib import ExitStack

import cv2
import numpy as np

from ...engines.masks.layout import Area, ScreenLayout, with_tint_of
from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Layout, Pixels
from ...engines.runtimes.contract import Geometry, Job
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.work import BoundNetwork, Size, divided
from ...engines.runtimes.memory.contract import GATE_PX

BIG_SCAN = Box(460, 110, 1000, 900)  # where `big_screens` show their scan


class FixedNetwork:
    """Always gives the same image. With `gates` it is a network with memory, and gives those too."""

    def __init__(self, output: Floats, sampler_steps: int = 0, gates: Floats | None = None) -> None:
        self._outputs = [output] if gates is None else [output, gates]
        self.real_bits = 8 * output.itemsize
        self.sampler_steps = sampler_steps
        self.has_memory = gates is not None

    def bind(
        self, size: Size, sources: Sequence[int], targets: Sequence[int], driver: Driver, owner: ExitStack
    ) -> BoundNetwork:
        self._driver = driver
        self._pinned = [driver.allocate_pinned(output.nbytes, owner) for output in self._outputs]
        self._targets = targets
        self.upload()
        return BoundNetwork(enqueue=lambda: None, capturable=lambda: True)

    def upload(self) -> None:
        """After an output has been changed in place."""
        for output, pinned, target in zip(self._outputs, self._pinned, self._targets, strict=True):
            pinned[:] = output.view(np.uint8).ravel()
            self._driver.upload(pinned, target)


def idle_network(geometry: Geometry) -> FixedNetwork:
    """It has the default engine's form, and takes no time."""
    gates = np.full((2, *divided(geometry.padded_size, GATE_PX, GATE_PX)), 0.5, np.float16)
    return FixedNetwork(np.zeros(geometry.padded_size, np.float16), gates=gates)


def moving(frame: Pixels, count: int) -> list[Pixels]:
    """Its tissue drifts and turns, by a pixel or two in each frame."""
    height, width = frame.shape[:2]
    frames = []
    for index in range(count):
        turn = cv2.getRotationMatrix2D((0, 0), 0.4 * index, 1)
        turn[:, 2] = (1.3 * index, -0.7 * index)
        frames.append(cv2.warpAffine(frame, turn, (width, height), borderMode=cv2.BORDER_REFLECT))
    return frames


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
    """Graphics and colour are spared. The image area is the box, or else the whole frame."""
    box = box or Box(0, 0, frame.shape[1], frame.shape[0])
    bits = 8 * frame.itemsize
    area = Area(box, np.full((box.height, box.width), 255, np.uint8))
    return Job(frame, with_tint_of(frame, bits, ScreenLayout(area)), bits)
