"""A frame's way through the GPU: one upload, one graph, one download."""

import logging
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from ...masks.plan import Counts, Mask, Plan
from ...pixels.arrays import Pixels
from ..contract import Blend, Geometry, Stamp
from ..diffusion import step_weights
from ..temporal import sampling_steps
from .drivers.contract import Driver, GpuError
from .masks import NOTHING, TINT_BYTES, add_hiding, add_masks, pack_plan
from .steps import Address, Network, Steps

log = logging.getLogger(__name__)

HEADER_BYTES = 2048  # holds the kernels' Header, and keeps the planes after it aligned
_GIVEN = [
    ("white", "f4"),
    ("strength", "f4"),
    *((name, "i4") for name in ("spare_bits", "tint_limit", "has_past", "steadies")),
]
_HEADER = np.dtype([*_GIVEN, ("tolerance", "f4"), ("plain_px", "i4"), ("coloured_px", "i4")])
_NO_TINT_LIMIT = 999


class FrameSequence:
    """For one cine at one geometry, whose previous estimate stays on the GPU. All of it belongs to `owner`."""

    def __init__(
        self, driver: Driver, network: Network, overlays: Network, geometry: Geometry, owner: ExitStack
    ) -> None:
        self.driver = driver = driver.with_own_stream(owner)
        self._geometry, area, self.steps = geometry, geometry.area, Steps(driver, owner)
        self._plan: Plan | None = None
        self._has_past = False
        # The header and the image area go up as one block, and come down with the mask behind them.
        size, up_bytes, area_px = (area.height, area.width), HEADER_BYTES + area.nbytes, area.height * area.width
        self._outgoing, self._incoming, self._planned = (
            driver.allocate_pinned(each, owner) for each in (up_bytes, up_bytes + area_px, TINT_BYTES + area_px)
        )
        header, self._plan_address = (driver.allocate(each.nbytes, owner) for each in (self._incoming, self._planned))
        self.steps.work.append(("upload", partial(driver.upload, self._outgoing, header)))
        self._add_kernels(network, overlays, *map(Address, (header, header + HEADER_BYTES, header + up_bytes)))
        self.steps.work.append(("download", partial(driver.download, header, self._incoming)))
        self._result = self._incoming[HEADER_BYTES:up_bytes].view(area.dtype).reshape(area.shape)
        self._tissue = self._incoming[up_bytes:].reshape(size)

        self._outgoing[:], self._planned[:] = 0, 0
        self._outgoing[: _HEADER.itemsize].view(_HEADER)["white"] = area.white
        driver.upload(self._planned, self._plan_address)
        owner.callback(self.drain)
        self._enqueue()  # TensorRT finishes setting up in its first run, which a graph cannot hold
        driver.synchronize()
        self._replay = self._enqueue
        try:
            if all(each.capturable() for each in self.steps.networks):
                self._replay = driver.record(self._enqueue, owner)
        except GpuError as error:
            log.info("Running without a CUDA graph, as %s", error.cause)

    def _add_kernels(
        self, network: Network, overlays: Network, header: Address, pixels: Address, tissue: Address
    ) -> None:
        steps, area, scale = self.steps, self._geometry.area, float(self._geometry.scale)
        size, working, bits = (area.height, area.width), self._geometry.working_size, area.bits
        tint, plan = Address(self._plan_address), Address(self._plan_address + TINT_BYTES)
        luma, grey, coloured = (
            steps.buffer("luma", size, bits // 8),
            steps.buffer("grey", size),
            steps.buffer("coloured", size),
        )
        steps.launch("split_luma", size, header, pixels, tint, luma, grey, coloured, *size, area.channels, bits)
        is_masked = self._geometry.spares_graphics
        eroded, graphics = add_masks(steps, size, header, plan, overlays) if is_masked else (NOTHING, NOTHING)
        steps.launch("finish_mask", size, plan, eroded, tissue, *size)

        scan, hidden = steps.buffer("scan", working, bits // 8), steps.buffer("hidden", working)
        steps.launch("shrink", working, luma, graphics, scan, hidden, *size, *working, bits, scale)
        if is_masked:
            add_hiding(steps, working, scan, hidden, bits)
        down, across = sampling_steps(working)
        before = steps.buffer("before", samples := (-(-working[0] // down), -(-working[1] // across)), 4)
        steps.launch(
            "sample_noise", samples, header, scan, tissue, before, *samples, down, across, working[1], *size, bits
        )
        steps.launch("set_tolerance", (1, 1), header)

        estimate = self._add_network(network, header, scan)
        steps.launch(
            "finish", size, header, luma, tissue, estimate, pixels, *size, area.channels, bits, *working, scale
        )

    def _add_network(self, network: Network, header: Address, scan: Address) -> Address:
        """With the temporal stage. Gives the estimate."""
        steps, working, padded = self.steps, self._geometry.working_size, self._geometry.padded_size
        bits, real_bits, count = self._geometry.area.bits, network.real_bits, network.sampler_steps
        source, target = (steps.buffer(name, padded, real_bits // 8) for name in ("source", "target"))
        sampler = [steps.buffer("state", padded, real_bits // 8), steps.buffer("step", (1, count), 4)] if count else []
        infer = steps.bind(network, padded, [source, *sampler], target)
        steps.launch("prepare", padded, header, scan, source, *working, bits, *padded, real_bits)
        for step, weights in enumerate([(0.0, 0.0), *step_weights(count)]):
            if count:
                steps.launch(
                    "sampler_step", padded, source, target, *sampler, *padded, real_bits, step, count, *weights
                )
            steps.work.append(("network", infer))
        estimate, differences = (steps.buffer(name, working, 4) for name in ("estimate", "differences"))
        steps.launch(
            "compare",
            working,
            header,
            scan,
            source,
            target,
            estimate,
            differences,
            *working,
            bits,
            padded[1],
            real_bits,
        )
        steps.launch("steady", working, header, differences, estimate, *working)
        return estimate

    def _enqueue(self) -> None:
        for _, step in self.steps.work:
            step()

    def drain(self) -> None:
        """Lets what is already enqueued finish before its memory goes."""
        with suppress(GpuError):
            self.driver.synchronize()

    def forget(self) -> None:
        """For another cine."""
        self._has_past = False

    def run(self, plan: Plan, frame: Pixels, bits: int, blend: Blend, stamp: Stamp) -> tuple[Pixels, Mask]:
        if plan is not self._plan:
            pack_plan(plan, self._planned)
            self.driver.upload(self._planned, self._plan_address)
            self._plan = plan
        box, limit = plan.area.box, plan.tint.limit if plan.tint else _NO_TINT_LIMIT
        given = ((1 << bits) - 1, blend.strength, bits - 8, limit, self._has_past, blend.steadies)
        self._outgoing[: _HEADER.itemsize].view(_HEADER)[0] = (*given, 0, 0, 0)
        self._outgoing[HEADER_BYTES:].view(frame.dtype).reshape(self._result.shape)[:] = frame[box.slices]
        self._replay()
        stamp("pre")
        result = np.empty_like(frame)  # the rest of the screen is copied while the GPU works
        (rows, columns), self._has_past = box.slices, True
        for part in np.s_[: rows.start], np.s_[rows.stop :], np.s_[rows, : columns.start], np.s_[rows, columns.stop :]:
            result[part] = frame[part]
        self.driver.synchronize()
        stamp("inference")
        result[box.slices], header = self._result, self._incoming[: _HEADER.itemsize].view(_HEADER)[0]
        return result, Mask(box, self._tissue.copy(), Counts(int(header["plain_px"]), int(header["coloured_px"])))

    def stages_ms(self) -> dict[str, float]:
        """Runs the last frame again, step by step."""
        names, work = zip(*self.steps.work, strict=True)
        totals = dict.fromkeys(names, 0.0)
        for name, time_ms in zip(names, self.driver.time_ms(work), strict=True):
            totals[name] += time_ms
        return totals
