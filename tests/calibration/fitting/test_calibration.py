import json
import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np
import onnx
import pytest
from pages import read_report
from running import refusal, succeed
from samples import difference, frames_of, save_halving_network
from scanners import save_clip, scenes
from skimage import data as photographs

from unspeckle import Despeckler, UnspeckleError
from unspeckle.calibration.data.speckle_statistics import grain_px
from unspeckle.calibration.evaluation.peers import gaussian
from unspeckle.calibration.fitting.footage import gather
from unspeckle.calibration.fitting.judging import Judge, Marks, compare, objection
from unspeckle.calibration.fitting.measuring import measure_scanner, speckle_windows
from unspeckle.calibration.fitting.twin import fit_twin
from unspeckle.calibration.training.trainer import Trainer
from unspeckle.engines.catalogue import find_network
from unspeckle.engines.scanner.file import Scanner, read_scanner
from unspeckle.engines.scanner.fit import CHECK_EVERY_FRAMES
from unspeckle.tools.commands.calibrate import calibrate

COARSE, USUAL = (scenes(name, 1, seed=5)[0].speckled for name in ("coarse", "usual"))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_clip(tmp_path_factory.mktemp("clip") / "coarse.npy", "coarse")


@pytest.fixture(scope="module")
def shots(clip):
    return gather(str(clip), 1)


@pytest.fixture
def halving(shots, tmp_path):
    """A scanner file whose network shows plainly where it is applied."""
    scanner = Scanner(1, measure_scanner(shots), {}, save_halving_network(tmp_path / "half.onnx").read_bytes())
    (tmp_path / "scanner.json").write_bytes(msgspec.json.encode(scanner))
    return tmp_path / "scanner.json"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSPECKLE_CACHE", str(tmp_path / "cache"))


def test_grain_size_is_the_width_of_the_autocorrelation():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(400, 400)), (0, 0), 3, sigmaY=1)
    assert (grain_px(grain, 0), grain_px(grain, 1)) == pytest.approx((3.33, 10), rel=0.06)


def test_the_twin_finds_the_scanner_s_own_settings(shots):
    twin = fit_twin(speckle_windows(shots), measure_scanner(shots), 0)
    assert (twin.probe.axial_px, twin.probe.lateral_px) == pytest.approx((3.6, 8.5), rel=0.3)


def test_grain_against_depth_the_image_area_and_graphics_are_measured(tmp_path):
    screens = np.zeros((12, 480, 400), np.uint8)
    for screen, near, far in zip(screens, scenes("usual", 12), scenes("harsh", 12), strict=True):
        screen[40:240, 70:326], screen[240:440, 70:326] = near.speckled[:200], far.speckled[:200]
        cv2.putText(screen, "LIVER", (150, 120), 0, 0.7, 255, 2)
    np.save(tmp_path / "clip.npy", screens)
    measured = measure_scanner(gather(str(tmp_path / "clip.npy"), 1))
    assert measured.image_area == pytest.approx((70, 40, 256, 400), abs=8)
    assert measured.grain[-1].axial_px > 1.5 * measured.grain[0].axial_px
    assert any(box.x < 155 and box.y < 110 < box.y + box.height for box in measured.overlays)


def shorten(monkeypatch, **constants):
    """Each is named by its module in calibration.fitting, and then its own name."""
    for name, value in constants.items():
        monkeypatch.setattr(f"unspeckle.calibration.fitting.{name.replace('__', '.')}", value)


def captions(report):
    return set(re.findall("<figcaption>(.*?)</figcaption>", report.read_text()))


def test_an_adaptation_that_runs_out_of_time_stops_and_is_refused_in_its_report(clip, tmp_path, monkeypatch, browser):
    """Each step takes 40 s on the clock that calibration reads, so all of them would take 28 hours."""
    steps_s, take_step = [], Trainer._gradients
    clock = SimpleNamespace(monotonic=lambda: sum(steps_s))
    monkeypatch.setattr(Trainer, "_gradients", lambda trainer: steps_s.append(40) or take_step(trainer))
    for module in ("calibration.fitting.run", "calibration.training.trainer", "tools.commands.calibrate"):
        monkeypatch.setattr(f"unspeckle.{module}.time", clock)
    shorten(monkeypatch, measuring__TIMING_S=0, twin__EVALUATIONS=8, adaptation__SCENES_IN_PLAY=6)
    shorten(monkeypatch, judging__SCENES=3, judging__UNIFORM_SCENES=1, judging__CINES=1, judging__REAL_FRAMES=3)
    calibrate(str(clip), tmp_path / "scanner.json", minutes=10, threads=1, device="cpu")
    assert 500 < clock.monotonic() <= 600

    assert read_scanner(tmp_path / "scanner.json").network is None
    report = tmp_path / "scanner.json.html"
    verdict, _ = read_report(browser, report)
    assert verdict.startswith("This file changes nothing.")
    assert "is not kept, as it gains under 1.0 dB" in verdict
    assert re.search('id="verdict" class="[^"]*caution', report.read_text())
    assert ">failed" in report.read_text()
    assert captions(report) == {"input", "before, which stays in use", "after, which is not kept"}


def assert_holds_no_pixels(network, frames):
    """It has no more room than the general network, and no row of a frame is in its weights at any gain or offset."""
    general = find_network("prssd").read_bytes()
    weights, general_weights = (
        [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load_from_string(each).graph.initializer]
        for each in (network, general)
    )
    assert sorted(each.shape for each in weights) == sorted(each.shape for each in general_weights)
    assert len(network) < len(general) + 500

    values = np.concatenate([each.ravel() for each in weights if each.size > 1], dtype=np.float32)
    rows = frames[:, 8::16, 112:144].reshape(-1, 32).astype(np.float32)
    rows = rows[np.median(abs(np.diff(rows)), 1) > 2]  # a black row with one step is like any step among the weights
    assert len(rows) > 100
    likeness = max(abs(cv2.matchTemplate(values[None], row[None], cv2.TM_CCOEFF_NORMED)).max() for row in rows)
    assert likeness < 0.98


def test_calibrating_adapts_and_stores_no_pixels(tmp_path, monkeypatch, browser):
    clip, output = save_clip(tmp_path / "upright.npy", "upright", 30), tmp_path / "scanner.json"
    shorten(monkeypatch, adaptation__MOST_STEPS=180, adaptation__SCENES_IN_PLAY=40, twin__EVALUATIONS=50)
    shorten(monkeypatch, measuring__TIMING_S=999, measuring__MOST_TIMED_RUNS=1)
    calibrate(str(clip), output, minutes=30, threads=1)
    verdict, _ = read_report(browser, tmp_path / "scanner.json.html")
    assert verdict.startswith("The adapted prssd is kept")
    unseen = scenes("upright", 6, seed=3)
    general, adapted = (
        np.mean([cv2.PSNR(np.float32(despeckle(scene.speckled)), scene.truth, 255) for scene in unseen])
        for despeckle in (Despeckler(strength=1), Despeckler(strength=1, scanner=output))
    )
    assert adapted > general + 0.3
    fields = json.loads(output.read_text())
    assert len(json.dumps(fields | {"network": None})) < 2000
    assert_holds_no_pixels(read_scanner(output).network, np.load(clip))
    assert {"prssd", "ddpm", "hybrid"} < fields["timings_ms"].keys()
    report = (tmp_path / "scanner.json.html").read_text()
    assert (report.count('alt="result"'), report.count('alt="measured patches"')) == (6, 5)
    assert ">passed" in report
    assert ">failed" not in report
    assert not re.search('id="verdict" class="[^"]*caution', report)
    assert captions(tmp_path / "scanner.json.html") == {"input", "before", "after"}
    assert "exists already" in refusal("calibrate", clip, "-o", output)


def test_a_folder_of_stills_with_sidecars(tmp_path):
    for index in range(30):
        cv2.imwrite(tmp_path / f"{index}.png", np.roll(USUAL, 3 * index, 1))
        (tmp_path / f"{index}.json").write_text("{}")
    assert len(gather(str(tmp_path), 1)) == 30


def test_a_live_source_is_recorded():
    assert len(gather("phantom:320x240", 1)) >= 10


def test_the_judge_turns_down_a_network_that_only_blurs(tmp_path, monkeypatch):
    shots = gather(str(save_clip(tmp_path / "usual.npy", "usual")), 1)  # in coarse grain there are no gaps to lose
    shorten(monkeypatch, twin__EVALUATIONS=8, judging__SCENES=6, judging__UNIFORM_SCENES=2)
    judge = Judge(shots[-5:], measure_scanner(shots))
    judge.prepare()
    general = Despeckler(region="all", strength=1)
    before = judge.marks(general, general.video)

    def failures(method, cine_method=general.video):
        return {test.name for test in compare(before, judge.marks(method, cine_method)) if not test.passed}

    assert failures(general) == {"PSNR on a simulation fitted to them, dB"}
    assert "Changes in a cine that show at once" in failures(general, lambda frames: (frames + 1.0 * frames[0]) / 2)
    assert failures(partial(gaussian, sigma_px=4)) >= {
        "Contrast of inserted targets kept",
        "The same, over a matched blur",
        "Gaps between close reflectors kept",
        "Contrast of layers kept",
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"simulated_psnr_db": 30.5}, "gains under"),
        ({"simulated_psnr_db": float("nan")}, "gains under"),
        ({"transplant_psnr_db": 29.9}, "real speckle"),
        ({"detail_over_blur": 0.05}, "targets"),
        ({"detail_kept": 0.5}, "targets"),
        ({"mean_shift": 1.6}, "brightness"),
        ({"layers_kept": 0.86}, "layers"),
        ({"false_spots": 4}, "spots"),
        ({"gaps_kept": 0.7}, "merges"),
        ({"changes_kept": 0.6}, "lags"),
    ],
)
def test_each_way_of_being_worse_counts(change, cause):
    before = Marks(30, 30, 0.9, 0.1, 0.1, 0.96, 1, 0.8, 0.7)
    reason = objection(compare(before, replace(Marks(32, 31, 0.9, 0.12, 0.1, 0.96, 1, 0.8, 0.7), **change)))
    assert cause in reason if cause else reason is None


def photograph(name):
    return [cv2.resize(np.roll(getattr(photographs, name)(), 5 * at, 1), (320, 320)) for at in range(12)]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([COARSE, USUAL] * 2, "too short: 4"),
        ([USUAL] * 20, "frozen"),
        ([np.zeros_like(USUAL)] * 20, "not ultrasound"),
        (np.random.default_rng(0).integers(40, 200, (12, 200, 200), np.uint8), "not ultrasound"),
        (photograph("camera"), "not ultrasound"),
        (photograph("astronaut"), "not ultrasound"),
    ],
    ids=["short", "frozen", "black", "static", "grey film", "colour film"],
)
def test_footage_that_cannot_serve_is_refused(tmp_path, frames, cause):
    np.save(tmp_path / "clip.npy", frames)
    with pytest.raises(UnspeckleError, match=cause):
        measure_scanner(gather(str(tmp_path / "clip.npy"), 1))


def test_real_clips_are_taken_for_ultrasound(data):
    measured = measure_scanner(gather(str(data / "cines/Pneu_prospective_file3.mp4"), 1))
    assert len(measured.grain) > 2
    assert all(14 > grain.lateral_px > grain.axial_px > 1 for grain in measured.grain)
    with pytest.raises(UnspeckleError, match="frozen"):
        gather(str(data / "cines/sonosite-anon-eye1-video.mp4"), 1)


def test_no_network_is_fitted_to_fascia(data, tmp_path):
    said = succeed("calibrate", data / "cines/Reg_Image_18122_crop.mp4", "-o", tmp_path / "scanner.json")
    assert "too little even" in said
    assert read_scanner(tmp_path / "scanner.json").network is None
    assert all(grain.lateral_px < 14 for grain in read_scanner(tmp_path / "scanner.json").measured.grain)
    assert "This file changes nothing" in (tmp_path / "scanner.json.html").read_text()
    assert captions(tmp_path / "scanner.json.html") == {"input", "the general prssd"}


@pytest.mark.parametrize(("frame", "cause"), [(COARSE, None), (COARSE[:200], "256×256"), (USUAL, "finer")])
def test_a_file_is_applied_only_where_it_fits(halving, caplog, frame, cause):
    result = Despeckler(scanner=halving)(frame)
    assert np.array_equal(result, Despeckler()(frame)) == bool(cause)
    assert cause in caplog.text if cause else "not applied" not in caplog.text


def test_a_change_of_probe_in_mid_cine_is_noticed(halving):
    frames = [COARSE, *(np.roll(USUAL, at, 1) for at in range(2 * CHECK_EVERY_FRAMES))]
    first, *_, last = Despeckler(strength=1, scanner=halving).video(frames)
    assert first.mean() < 0.6 * COARSE.mean()
    assert last.mean() == pytest.approx(USUAL.mean(), abs=1)


def test_a_batch_reports_the_files_that_do_not_fit(halving, tmp_path):
    (tmp_path / "in").mkdir()
    for name, frame in (("own", COARSE), ("other", USUAL)):
        cv2.imwrite(tmp_path / f"in/{name}.png", frame)
    assert "does not fit 1 file" in succeed(
        "replay", tmp_path / "in", "-o", tmp_path / "out", "--scanner", halving, "--strength", 1
    )
    assert np.median(difference(frames_of(tmp_path / "out/own.png"), COARSE / 2)) <= 0.5


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "not a sound"),
        (lambda text: text.replace('version":1', 'version":2'), "newer"),
        (lambda text: text.replace('"network":"', '"network":"AAAA'), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(halving, damage, cause):
    halving.write_text(damage(halving.read_text()))
    with pytest.raises(UnspeckleError, match=cause):
        Despeckler(scanner=halving)
