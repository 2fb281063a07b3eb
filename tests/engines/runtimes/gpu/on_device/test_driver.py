"""The contract that both adapters keep, and the kernels through each."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from unspeckle import UnspeckleError
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.runtimes.contract import Geometry
from unspeckle.engines.runtimes.gpu.sequence import FrameSequence
from unspeckle.tools.gpu_check.parity import kernels_match, memory_kernels_match, read_back, sampler_kernel_matches
from unspeckle.tools.gpu_check.samples import FixedNetwork, speckle, unmasked_job


@contextmanager
def after_one_frame(driver, frame, output):
    with driver.current(), ExitStack() as owner:
        job = unmasked_job(frame)
        sequence = FrameSequence(driver, FixedNetwork(output), None, job.geometry(), owner)
        sequence.start(job).finish()
        yield sequence


def test_recorded_work_takes_fresh_data_on_any_thread(driver):
    def round_trips():
        with driver.current(), ExitStack() as owner:
            outgoing, incoming = (driver.allocate_pinned(100_000, owner) for _ in range(2))
            address = driver.allocate(100_000, owner)
            replay = driver.record(
                lambda: (driver.upload(outgoing, address), driver.download(address, incoming)), owner
            )
            for value in (1, 2):
                outgoing[:] = value
                replay()
                driver.synchronize()
                yield set(incoming.tolist())

    assert ThreadPoolExecutor().submit(list, round_trips()).result() == [{1}, {2}]


@pytest.mark.parametrize("layout", [Layout(1, 1, 1, 8), Layout(3, 45, 1, 8), Layout(67, 33, 1, 16)])
@pytest.mark.parametrize("real", [np.float16, np.float32])
def test_prepare_normalises_and_mirrors(driver, layout, real):
    frame = np.random.default_rng(0).integers(0, layout.white, layout.shape, layout.dtype)
    with after_one_frame(driver, frame, blank := np.zeros(Geometry(layout).padded_size, real)) as sequence:
        got = read_back(sequence, "source", blank)
    expected = np.pad(frame / layout.white, [(0, -side % 32) for side in frame.shape], "reflect")
    assert np.abs(got - expected).max() <= np.finfo(real).eps


def test_every_kernel_matches_the_cpu(driver):
    assert kernels_match(driver).startswith("within")


def test_motion_and_memory_match_the_cpu(driver):
    assert memory_kernels_match(driver).startswith("within")


def test_also_on_real_screens(driver):
    if not (paths := sorted(Path(os.environ.get("UNSPECKLE_DATA", "nowhere"), "screens").glob("*.png"))):
        pytest.skip("UNSPECKLE_DATA does not name the folder of real scans")
    screens = [cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in paths[driver.name == "pycuda" :: 2]]
    middles = [
        each[max(0, len(each) // 2 - 200) :][:400, max(0, each.shape[1] // 2 - 420) :][:, :500].copy()
        for each in screens
    ]
    assert kernels_match(driver, middles).startswith("within")


def test_nan_and_overflows_are_counted_and_the_frame_is_refused(driver):
    frame, output = speckle(Layout(32, 32, 3, 16)), np.zeros((32, 32), np.float16)
    output[0, :3], output[9, 9], output[20, :2] = np.inf, np.nan, -60
    with pytest.raises(UnspeckleError, match="no usable number for 6 pixels"), after_one_frame(driver, frame, output):
        pass


def test_each_kernel_is_timed(driver):
    with after_one_frame(driver, speckle(Layout(32, 32, 3, 16)), np.zeros((32, 32), np.float16)) as sequence:
        stages_ms = sequence.stages_ms()
    assert list(stages_ms)[:: len(stages_ms) - 1] == ["upload", "download"]
    assert stages_ms["finish"] > 0


def test_a_dropped_draft_is_no_past(driver):
    output = np.full((32, 32), 0.5, np.float32)
    job = replace(unmasked_job(speckle(Layout(32, 32, 1, 8))), may_use_past=True)
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, network := FixedNetwork(output), None, job.geometry(), owner)

        def estimate_after_a_rise():
            output[:] += 0.002
            network.upload()
            sequence.start(job)
            return read_back(sequence, "estimate", output)

        sequence.start(job).finish()
        assert (estimate_after_a_rise() < output - 0.001).all()
        assert np.allclose(estimate_after_a_rise(), output)


def test_an_unknown_kernel_is_an_error(driver):
    with pytest.raises(UnspeckleError, match="GPU failed"), driver.current():
        driver.kernel("nonesuch")


def test_the_sampler_kernel(driver):
    assert sampler_kernel_matches(driver).startswith("within")
