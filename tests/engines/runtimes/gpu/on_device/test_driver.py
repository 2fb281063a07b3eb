"""The contract that both adapters keep, and the kernels through each."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

from unspeckle import UnspeckleError
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.runtimes.contract import Blend, Geometry
from unspeckle.engines.runtimes.gpu.sequence import FrameSequence
from unspeckle.tools.gpu_check.parity import kernels_match, read_back, sampler_kernel_matches
from unspeckle.tools.gpu_check.samples import FixedNetwork, speckle, whole_plan


@contextmanager
def after_one_frame(driver, frame, output):
    with driver.current(), ExitStack() as owner:
        sequence = FrameSequence(driver, FixedNetwork(output), None, Geometry(Layout.of(frame), 1, False), owner)
        yield sequence, sequence.run(whole_plan(frame), frame, 8 * frame.itemsize, Blend(1, False), lambda _: None)[0]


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
    with after_one_frame(driver, frame, blank := np.zeros(Geometry(layout).padded_size, real)) as (sequence, _):
        got = read_back(sequence, "source", blank)
    expected = np.pad(frame / layout.white, [(0, -side % 32) for side in frame.shape], "reflect")
    assert np.abs(got - expected).max() <= np.finfo(real).eps


def test_every_kernel_matches_the_cpu(driver):
    assert kernels_match(driver).startswith("within")


def test_also_on_real_screens(driver):
    if not (paths := sorted(Path(os.environ.get("UNSPECKLE_DATA", "nowhere"), "screens").glob("*.png"))):
        pytest.skip("UNSPECKLE_DATA does not name the folder of real scans")
    screens = [cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in paths[driver.name == "pycuda" :: 2]]
    middles = [
        each[max(0, len(each) // 2 - 200) :][:400, max(0, each.shape[1] // 2 - 420) :][:, :500].copy()
        for each in screens
    ]
    assert kernels_match(driver, middles).startswith("within")


def test_overflows_leave_the_frame_exact(driver):
    frame, output = speckle(Layout(32, 32, 3, 16)), np.zeros((32, 32), np.float16)
    output[:8], output[8:16] = np.inf, np.nan
    with after_one_frame(driver, frame, output) as (sequence, result):
        stages_ms = sequence.stages_ms()
    assert np.array_equal(result[:16], frame[:16])
    assert result[16:].mean() < frame[16:].mean() / 10
    assert list(stages_ms)[:: len(stages_ms) - 1] == ["upload", "download"]
    assert stages_ms["finish"] > 0


def test_an_unknown_kernel_is_an_error(driver):
    with pytest.raises(UnspeckleError, match="GPU failed"), driver.current():
        driver.kernel("nonesuch")


def test_the_sampler_kernel(driver):
    assert sampler_kernel_matches(driver).startswith("within")
