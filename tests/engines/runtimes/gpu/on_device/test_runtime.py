"""The TensorRT runtime and the whole worker. On the stand-in, only TensorRT's execution is replaced."""

import ctypes
import gc
import shutil
import threading
import time
from contextlib import closing
from functools import cache

import cv2
import numpy as np
import pytest

for package in ("openvino", "msgspec", "zmq"):
    pytest.importorskip(package)

# ruff: noqa: E402
from unspeckle import Despeckler, UnspeckleError
from unspeckle.engines.catalogue import DEFAULT_STRENGTH
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.runtimes.gpu.drivers.contract import GpuError, NoGpuError
from unspeckle.engines.runtimes.gpu.tensorrt.library import load_library
from unspeckle.engines.runtimes.proof import GpuProver
from unspeckle.engines.storage.cache import cache_folder
from unspeckle.tools.gpu_check import live, parity
from unspeckle.tools.gpu_check.samples import speckle

FRAME = speckle(Layout(61, 83, 1, 8))
OUT_OF_MEMORY, LAUNCH_FAILED = 2, 719


@pytest.fixture(autouse=True)
def execution(driver, monkeypatch, tmp_path):
    try:
        library = load_library()
    except NoGpuError as error:
        pytest.skip(str(error))
    libcuda = ctypes.CDLL("libcuda.so.1")
    if not hasattr(libcuda, "stand_in_fail"):
        yield None
        return
    from tensorrt_double import Execution

    shutil.copytree(cache_folder(), tmp_path / "cache")
    monkeypatch.setenv("UNSPECKLE_CACHE", str(tmp_path / "cache"))
    yield (execution := Execution(monkeypatch, library, libcuda))
    gc.collect()
    assert not execution.broken_rules


@cache
def on_the_cpu(strength, runtime="openvino"):
    return Despeckler(runtime=runtime, strength=strength)


def like_the_cpu(result, frame, strength=DEFAULT_STRENGTH):
    expected = on_the_cpu(strength, "openvino-fp32")(frame)
    return np.abs(result.astype(int) - expected).max() <= Layout.of(frame).white / 255


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1), ("fp16", 2)])
def test_the_whole_step_matches_the_cpu(driver, precision, limit):
    assert "within" in parity.step_matches(parity.tensorrt(driver, precision), limit)


@pytest.mark.usefixtures("libcuda")
def test_pytorch_can_stand_in_for_the_networks_also_live(driver, monkeypatch):
    from unspeckle.calibration.export.eager import TorchNetworks
    from unspeckle.engines.runtimes.gpu.runtime import GpuRuntime

    monkeypatch.setattr(live, "big_screens", lambda count: [np.roll(FRAME, at, 1) for at in range(count)])
    monkeypatch.setattr(live, "SECONDS", 0.3)
    gpu = GpuRuntime(driver, TorchNetworks("cpu"))
    assert "frames, p50" in live.live_run(gpu)


def test_a_caliper_a_panel_and_a_tint_in_mid_cine_fare_as_on_the_cpu():
    grey = np.dstack([speckle(Layout(128, 192, 1, 8))] * 3)
    frames = [np.roll(grey, at, 1) for at in range(20)]
    frames[3] = cv2.drawMarker(frames[3], (40, 40), (255, 255, 255))
    frames[5][20:50, 100:160] = 60
    frames[8:] = [np.uint8(each * (1, 0.85, 0.7)) for each in frames[8:]]
    gpu, cpu = (Despeckler(runtime=name, temporal=False).cine() for name in ("tensorrt", "openvino-fp32"))
    for frame in frames:
        assert np.abs(gpu.step(frame).pixels.astype(int) - cpu.step(frame).pixels).mean() < 0.2
        assert (gpu.last.mask.tissue != cpu.last.mask.tissue).mean() < 0.002
        assert gpu.last.runtime == "tensorrt"


@pytest.mark.parametrize("engine", ["ddpm", "ddpm-4", "lprnn"])
def test_the_other_networks_match_the_cpu(driver, engine):
    gpu, cpu = (Despeckler(engine, runtime) for runtime in ("tensorrt", "openvino-fp32"))
    for frame in (FRAME, FRAME[::-1], FRAME):  # no sampler's state may reach the next frame
        assert np.abs(gpu(frame).astype(int) - cpu(frame)).max() <= 2


def test_a_cine_is_steadied_as_on_the_cpu(driver):
    noise = np.random.default_rng(0).normal(0, 6, (4, *FRAME.shape))
    frames = list((FRAME + noise).clip(0, 255).astype(np.uint8))
    gpu, cpu = (np.array(list(Despeckler(runtime=name).video(frames)), int) for name in ("tensorrt", "openvino-fp32"))
    assert np.abs(gpu - cpu).mean() < 0.3 * np.abs(gpu - [*map(Despeckler(), frames)]).mean()


def test_two_cines_each_keep_their_own_past(driver):
    noise = np.random.default_rng(0).normal(0, 4, (6, *FRAME.shape))
    frames, despeckle = list((FRAME + noise).clip(0, 255).astype(np.uint8)), Despeckler(runtime="tensorrt")
    alone = list(despeckle.video(frames[:3]))
    together = [one for one, _ in zip(despeckle.video(frames[:3]), despeckle.video(frames[3:]), strict=True)]
    assert np.array_equal(together, alone)


def test_auto_takes_the_gpu_and_strength_follows(caplog):
    with caplog.at_level("INFO"):
        despeckle = Despeckler()
    assert despeckle.runtime == "tensorrt"
    assert "prssd runs on tensorrt" in caplog.text
    for despeckle.strength in (1.0, 0.3):
        assert like_the_cpu(despeckle(FRAME), FRAME, despeckle.strength)


def test_the_whole_worker_through_size_changes(tmp_path):
    from unspeckle import Publisher
    from unspeckle.engines.settings import Settings
    from unspeckle.stream.links.client import FrameClient
    from unspeckle.stream.stages.worker import run_worker
    from unspeckle.stream.supervision.heartbeat import Heartbeat

    stop, results = threading.Event(), f"ipc://{tmp_path}/r"
    with Publisher("tcp://127.0.0.1:*") as scanner, closing(FrameClient(results)) as subscriber:
        arguments = (Settings(runtime="tensorrt"), scanner.address, results, 1000, stop, Heartbeat())
        worker = threading.Thread(target=run_worker, args=arguments)
        worker.start()
        try:
            for layout in (*parity.LAYOUTS, parity.LAYOUTS[0]):
                frame, got = speckle(layout), None
                while not got or (got.frame.pixels.shape, got.frame.facts.filter_status.runtime) != (
                    frame.shape,
                    "tensorrt",
                ):
                    frame[0, 0] ^= 1  # a repeat would keep the result of the CPU, which stands in at first
                    assert worker.is_alive()
                    scanner.send(frame)
                    time.sleep(0.05)
                    got = subscriber.receive()
                assert (
                    np.abs(got.frame.pixels.astype(int) - on_the_cpu(DEFAULT_STRENGTH)(frame)).mean()
                    < layout.white / 500
                )
        finally:
            stop.set()
            worker.join()


def test_a_frame_larger_than_usual_gets_a_larger_plan():
    frame = speckle(Layout(40, 2100, 1, 8))
    assert like_the_cpu(Despeckler(runtime="tensorrt")(frame), frame)


def test_a_frame_costs_one_upload_one_launch_and_one_download(driver, libcuda, monkeypatch):
    frames = [cv2.drawMarker(speckle(Layout(96, 160, 3, 8)), (30 + 9 * at, 20), (255, 255, 0)) for at in range(3)]
    results = Despeckler(runtime="tensorrt").video(frames)
    next(results)
    monkeypatch.setattr("unspeckle.engines.masks.reading.read_frame", None)  # the CPU makes no mask
    names = (b"uploads", b"downloads", b"cuGraphLaunch", b"cuMemAlloc_v2", b"cuMemHostAlloc")
    before = [libcuda.stand_in_calls(name) for name in names]
    assert len(list(results)) == 2
    calls = [libcuda.stand_in_calls(name) - count for name, count in zip(names, before, strict=True)]
    assert calls == [2, 2, 2 * (driver.name == "cuda-bindings"), 0, 0]


def test_a_live_cine_never_prepares_a_shape_itself_and_kernels_are_kept(libcuda, execution):
    cine, runtimes = Despeckler().cine(live=True), []
    execution.threads.clear()  # of the first proof, which is part of loading the engine
    while runtimes[-1:] != ["tensorrt"]:
        assert not np.array_equal(cine.step(frame := np.roll(FRAME, len(runtimes), 1)).pixels, frame)
        runtimes.append(cine.last.runtime)
    assert runtimes[0] == "openvino"
    assert threading.current_thread() not in execution.threads
    assert not execution.kernels_loaded
    Despeckler()(FRAME)
    assert execution.kernels_loaded == [b"specialised"] * 2


def test_a_card_that_gives_wrong_pixels_is_never_used_and_is_remembered(libcuda, execution, caplog):
    execution.error = lambda shape: 0.1
    despeckle, contexts = Despeckler(), len(execution.threads)
    assert (despeckle.runtime, "differs from the CPU's" in caplog.text) == ("openvino", True)
    assert np.array_equal(despeckle(FRAME), on_the_cpu(DEFAULT_STRENGTH)(FRAME))
    with pytest.raises(UnspeckleError, match="differs from the CPU's"):
        Despeckler(runtime="tensorrt")
    assert len(execution.threads) == contexts


@pytest.mark.parametrize("is_live", [False, True])
def test_a_size_that_gives_wrong_pixels_shows_none_of_them(libcuda, execution, is_live):
    execution.error = lambda shape: 0.1 if shape == (64, 96) else 0
    despeckle = Despeckler(strength=0.1, temporal=False)  # which would hide such an error from the eye, for now
    assert despeckle.runtime == "tensorrt"
    cine, shift = despeckle.cine(live=is_live), 0
    while not despeckle.loaded.gpu_failure:
        assert cine.step(np.roll(FRAME, shift := shift + 1, 1)).runtime == "openvino"
    assert "differs from the CPU's by up to 2" in despeckle.loaded.gpu_failure


def test_a_size_is_proven_once_and_never_on_the_frame_s_thread(monkeypatch):
    despeckle, threads, prove = Despeckler(runtime="tensorrt"), [], GpuProver.prove
    monkeypatch.setattr(GpuProver, "prove", lambda *given: threads.append(threading.current_thread()) or prove(*given))
    for frame in (FRAME, FRAME[:40], FRAME):
        despeckle(frame)
    assert len(threads) == 2
    assert threading.current_thread() not in threads


@pytest.mark.parametrize("network", ["engine", "overlays"])
def test_a_card_that_starts_to_give_nan_is_left_in_that_very_frame(libcuda, execution, network):
    despeckle = Despeckler()
    cine, frame = despeckle.cine(), np.roll(FRAME, 1, 1)
    assert cine.step(FRAME).runtime == "tensorrt"
    if network == "engine":
        execution.error = lambda shape: np.nan
    else:
        execution.overlay_error = np.nan
    step = cine.step(frame)
    assert (step.runtime, "no usable number" in despeckle.loaded.gpu_failure) == ("openvino", True)
    assert np.array_equal(step.pixels, on_the_cpu(DEFAULT_STRENGTH)(frame))


def test_a_failed_build_moves_to_the_cpu(libcuda, monkeypatch, caplog):
    def fail(library, spec):
        raise GpuError("TensorRT cannot build it", "try again")

    monkeypatch.setattr("unspeckle.engines.runtimes.gpu.tensorrt.plan.build_plan", fail)
    assert Despeckler().runtime == "openvino"
    assert "Moving to the CPU, as TensorRT cannot build it" in caplog.text


def test_the_live_picture_goes_on_when_the_card_fails_and_all_are_told(libcuda):
    from unspeckle.engines.settings import Settings
    from unspeckle.stream.budget.live_filter import LiveFilter
    from unspeckle.stream.frame import Facts, Frame, Tally
    from unspeckle.stream.monitoring.drop_counter import DropCounter
    from unspeckle.stream.monitoring.statistics import Statistics

    live, statistics = LiveFilter(Settings(), 1000, fallback=False), Statistics(1000, DropCounter("busy"))
    frames, on_cpu = [np.roll(FRAME, 9 * number, 1) for number in range(3)], on_the_cpu(DEFAULT_STRENGTH)
    expected = [on_cpu(frames[0]), *on_cpu.video(frames[1:])]  # the past is lost with the card
    for number, frame in enumerate(frames):
        if number == 1:
            libcuda.stand_in_fail(b"cuStreamSynchronize", 0, OUT_OF_MEMORY)
        shown = live.process(Frame(frame, Facts(Tally(1, number), 0)), None)
        statistics.record(shown.facts)
        assert np.abs(shown.pixels.astype(int) - expected[number]).mean() < 1
        assert shown.facts.filter_status.runtime == ("openvino" if number else "tensorrt")
    assert statistics.report(Tally(1, 3), 0).gpu_failure == "the GPU is out of memory"


@pytest.mark.parametrize("call", [b"cuStreamBeginCapture_v2", b"cuGraphInstantiateWithFlags"])
def test_what_cannot_be_captured_runs_uncaptured(libcuda, call):
    despeckle = Despeckler(runtime="tensorrt")
    libcuda.stand_in_fail(call, 0, LAUNCH_FAILED)
    launches = libcuda.stand_in_calls(b"cuGraphLaunch")
    assert like_the_cpu(despeckle(FRAME), FRAME)
    assert libcuda.stand_in_calls(b"cuGraphLaunch") == launches


def test_one_size_s_contexts_are_alive_at_a_time_and_all_memory_is_returned(libcuda, execution):
    gc.collect()
    before, despeckle = libcuda.stand_in_blocks(), Despeckler(runtime="tensorrt")
    assert (libcuda.stand_in_blocks(), len(execution.contexts)) == (before, 0)
    despeckle(FRAME)
    after_one, made = libcuda.stand_in_blocks(), len(execution.threads)
    despeckle(FRAME)
    assert len(execution.threads) == made
    for rows in range(1, 5):
        despeckle(FRAME[:rows])
        assert (libcuda.stand_in_blocks(), len(execution.contexts)) == (after_one, 2)
    del despeckle
    gc.collect()
    assert (libcuda.stand_in_blocks(), len(execution.contexts)) == (before, 0)


def test_out_of_memory_is_named_and_leaks_nothing(libcuda):
    despeckle, before = Despeckler(runtime="tensorrt"), libcuda.stand_in_blocks()
    libcuda.stand_in_fail(b"cuMemHostAlloc", 1, OUT_OF_MEMORY)
    with pytest.raises(UnspeckleError, match="out of memory"):
        despeckle(FRAME)
    assert libcuda.stand_in_blocks() == before
    assert like_the_cpu(despeckle(FRAME), FRAME)


@pytest.mark.parametrize("launches_before", [0, 9])
def test_a_failed_launch_is_an_error(libcuda, launches_before):
    despeckle = Despeckler(runtime="tensorrt")
    libcuda.stand_in_fail(b"cuLaunchKernel", launches_before, LAUNCH_FAILED)
    with pytest.raises(UnspeckleError, match="cuLaunchKernel"):
        despeckle(FRAME)
    assert like_the_cpu(despeckle(FRAME), FRAME)


def test_a_failure_never_returns_the_frame_before(libcuda):
    despeckle = Despeckler(runtime="tensorrt")
    despeckle(FRAME)
    libcuda.stand_in_fail(b"cuStreamSynchronize", 0, LAUNCH_FAILED)
    with pytest.raises(UnspeckleError, match="GPU failed"):
        despeckle(FRAME[::-1])
    assert like_the_cpu(despeckle(FRAME[::-1]), FRAME[::-1])


def test_damaged_and_foreign_plans_are_rebuilt(libcuda, execution):
    def builds_after_a_start():
        despeckle = Despeckler()
        assert despeckle.runtime == "tensorrt"
        assert like_the_cpu(despeckle(FRAME), FRAME)
        return execution.builds

    def engine_file():
        (plan,) = (plan for plan, spec in execution.built.items() if spec.network.stem == "prssd")
        return next(path for path in cache_folder().glob("*.engine") if path.read_bytes() == plan)

    assert [builds_after_a_start(), builds_after_a_start()] == [2, 2]
    path = engine_file()
    path.write_bytes(path.read_bytes()[:1000])
    assert builds_after_a_start() == 3
    execution.built.clear()  # whole, but this GPU will not load it
    assert builds_after_a_start() == 5
    assert like_the_cpu(Despeckler(engine_file())(FRAME), FRAME)
