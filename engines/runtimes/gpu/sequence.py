"""A frame's way through the GPU: one upload, one graph, one download."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from ...masks.layout import ScreenLayout
from ...masks.mask import Mask
from ...masks.regions import Box
from ...pixels.arrays import Pixels
from ..contract import GPU_RUNTIME, Draft, Geometry, Job, Result
from ..memory.contract import mean_grain_share
from .drivers.contract import Driver, GpuError, gpu_failure
from .estimator import add_estimator
from .kernels.shared import HEADER
from .masks import TINT_BYTES, add_hiding, add_masks, pack_layout
from .memory import add_memory_estimator
from .work import NULL, Address, GpuNetwork, WorkList

log = logging.getLogger(__name__)

HEADER_BYTES = HEADER.itemsize + -HEADER.itemsize % 256  # which keeps the planes after it aligned
NO_TINT_LIMIT = 999  # beyond any chroma


class FrameSequence:
    """A session for a caller that has made the driver current. All of its memory belongs to `owner`.

    One block on the device holds the header, the image area and the mask. The first two go up, and all three come down.
    """

    def __init__(
        self, driver: Driver, network: GpuNetwork, overlays: GpuNetwork, geometry: Geometry, owner: ExitStack
    ) -> None:
        self.driver = driver.with_own_stream(owner)
        self.work = WorkList(self.driver, owner)
        self._geometry = geometry
        self._uploaded_layout: ScreenLayout | None = None
        self._follows_a_frame = False

        area = geometry.area
        area_px = area.height * area.width
        mask_offset = HEADER_BYTES + area.nbytes
        self._outgoing = self.driver.allocate_pinned(mask_offset, owner)
        self._incoming = self.driver.allocate_pinned(mask_offset + area_px, owner)
        self._packed_layout = self.driver.allocate_pinned(TINT_BYTES + area_px, owner)
        self._layout_address = self.driver.allocate(self._packed_layout.nbytes, owner)
        block = self.driver.allocate(self._incoming.nbytes, owner)
        self._pixels_out = self._outgoing[HEADER_BYTES:].view(area.dtype).reshape(area.shape)
        self._pixels_in = self._incoming[HEADER_BYTES:mask_offset].view(area.dtype).reshape(area.shape)
        self._tissue_in = self._incoming[mask_offset:].reshape(area.height, area.width)

        self.work.add("upload", partial(self.driver.upload, self._outgoing, block))
        header, pixels, tissue = Address(block), Address(block + HEADER_BYTES), Address(block + mask_offset)
        self._add_kernels(network, overlays, header, pixels, tissue)
        self.work.add("download", partial(self.driver.download, block, self._incoming))
        owner.callback(self._drain)
        self._run_once_on_black()
        self._enqueue = self._as_graph(owner)

    def start(self, job: Job) -> Draft:
        """The GPU does all its work at once, so there is little left to finish."""
        box = job.layout.area.box
        self._upload_if_new(job.layout)
        self._write_header(job)
        self._pixels_out[:] = job.frame[box.slices]
        self._follows_a_frame = False  # the past is about to be overwritten, and this draft may be dropped
        self._enqueue()
        job.end_stage("pre")
        result = _copy_around(job.frame, box)  # while the GPU works
        self.driver.synchronize()
        job.end_stage("inference")

        header = _header_of(self._incoming)[0]
        if header["broken_px"]:
            raise gpu_failure(f"its networks gave no usable number for {header['broken_px']} pixels")
        result[box.slices] = self._pixels_in
        mask = Mask(box, self._tissue_in.copy())

        def finish() -> Result:
            self._follows_a_frame = True
            return Result(result, mask, GPU_RUNTIME)

        return Draft(mask, finish)

    def forget(self) -> None:
        self._follows_a_frame = False

    def stages_ms(self) -> dict[str, float]:
        """Runs the last frame again, and times each kernel."""
        names, items = zip(*self.work.items, strict=True)
        totals = dict.fromkeys(names, 0.0)
        for name, time_ms in zip(names, self.driver.time_ms(items), strict=True):
            totals[name] += time_ms
        return totals

    def _add_kernels(
        self, network: GpuNetwork, overlays: GpuNetwork, header: Address, pixels: Address, tissue: Address
    ) -> None:
        work, geometry, area = self.work, self._geometry, self._geometry.area
        size, working = (area.height, area.width), geometry.working_size
        channels, bits, scale = area.channels, area.bits, float(geometry.scale)
        tint, flags = Address(self._layout_address), Address(self._layout_address + TINT_BYTES)

        luma = work.buffer("luma", size, bits // 8)
        grey = work.buffer("grey", size)
        coloured = work.buffer("coloured", size)
        work.launch("split_luma", size, header, pixels, tint, luma, grey, coloured, *size, channels, bits)
        eroded, graphics = NULL, NULL
        if geometry.spares_graphics:
            eroded, graphics = add_masks(work, overlays, size, header, flags, grey, coloured)
        work.launch("finish_mask", size, flags, eroded, tissue, *size)

        scan = work.buffer("scan", working, bits // 8)
        hidden = work.buffer("hidden", working)
        work.launch("shrink", working, luma, graphics, scan, hidden, *size, *working, bits, scale)
        if geometry.spares_graphics:
            add_hiding(work, working, scan, hidden, bits)

        add = add_memory_estimator if network.has_memory else add_estimator
        estimate = add(work, network, geometry, header, scan, tissue)
        work.launch("finish", size, header, luma, tissue, estimate, pixels, *size, channels, bits, *working, scale)

    def _run_once_on_black(self) -> None:
        """TensorRT finishes setting up in its first run, which a graph cannot hold."""
        self._outgoing[:] = 0
        _header_of(self._outgoing)["white"] = self._geometry.area.white
        self._packed_layout[:] = 0
        self.driver.upload(self._packed_layout, self._layout_address)
        self.work.enqueue()
        self.driver.synchronize()

    def _as_graph(self, owner: ExitStack) -> Callable[[], None]:
        """Or the same work uncaptured, where that cannot be done."""
        try:
            if all(network.capturable() for network in self.work.networks):
                return self.driver.record(self.work.enqueue, owner)
        except GpuError as error:
            log.info("Running without a CUDA graph, as %s", error.cause)
        return self.work.enqueue

    def _drain(self) -> None:
        """Lets what is already enqueued finish before its memory goes."""
        with suppress(GpuError):
            self.driver.synchronize()

    def _upload_if_new(self, layout: ScreenLayout) -> None:
        known = self._uploaded_layout
        if known is None or known.area is not layout.area or known.tint is not layout.tint:
            pack_layout(layout, self._packed_layout)
            self.driver.upload(self._packed_layout, self._layout_address)
            self._uploaded_layout = layout

    def _write_header(self, job: Job) -> None:
        header = _header_of(self._outgoing)
        header["white"] = job.white
        header["strength"] = job.strength
        header["grain_share"] = mean_grain_share(job.strength)
        header["spare_bits"] = job.bits - 8
        header["tint_limit"] = job.layout.tint.limit if job.layout.tint else NO_TINT_LIMIT
        header["follows_a_frame"] = self._follows_a_frame
        header["has_past"] = self._follows_a_frame and job.may_use_past


def _header_of(block: Pixels) -> Pixels:
    return block[: HEADER.itemsize].view(HEADER)


def _copy_around(frame: Pixels, box: Box) -> Pixels:
    """A copy of the frame in which the box is still to be filled."""
    copy = np.empty_like(frame)
    rows, columns = box.slices
    above, below = np.s_[: rows.start], np.s_[rows.stop :]
    left, right = np.s_[rows, : columns.start], np.s_[rows, columns.stop :]
    for part in (above, below, left, right):
        copy[part] = frame[part]
    return copy
