import os
import subprocess
import sys
from itertools import islice

import cv2
import msgspec
import numpy as np
import pytest
import torch
from recipes import save_recipe, save_scans, small_recipe
from running import free_port, lacking, refusal, succeed
from samples import difference, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.calibration.data.batches import mask_blind_spots
from unspeckle.calibration.data.grain import draw_grain, grain_filters
from unspeckle.calibration.data.scans import load_scans
from unspeckle.calibration.export.onnx_file import load_exported
from unspeckle.calibration.networks.layout import LayoutNet
from unspeckle.calibration.networks.on_frame import on_frame
from unspeckle.calibration.networks.prssd import RealTimeUNet
from unspeckle.calibration.recipe import load_recipe
from unspeckle.calibration.training import losses
from unspeckle.calibration.training.checkpoint import read_checkpoint
from unspeckle.calibration.training.devices import Devices
from unspeckle.calibration.training.optimizer import orthogonalised
from unspeckle.calibration.training.starting import earlier_weights
from unspeckle.calibration.training.tasks.ddpm import DdpmTask
from unspeckle.calibration.training.trainer import SEEDS_PER_RANK, Trainer
from unspeckle.engines.catalogue import WEIGHTS

CPU = Devices()
SCANS = [speckled(128, 128, seed) for seed in range(2)]


def test_gain_and_offset_pass_through_any_weights():
    torch.manual_seed(0)
    network, image = RealTimeUNet((8, 16), (2, 1), factored=True), torch.rand(1, 1, 32, 48)
    torch.nn.init.normal_(network.head.weight, std=0.1)
    assert not torch.allclose(network(image), image, atol=0.01)
    assert torch.allclose(network(0.3 * image + 0.2), 0.3 * network(image) + 0.2, atol=1e-5)


def test_blind_spots_hide_their_pixels_and_alone_count():
    images = np.arange(2 * 64 * 64, dtype=np.float32).reshape(2, 1, 64, 64)
    masked, blind = mask_blind_spots(np.random.default_rng(0), images)
    assert blind.any()
    assert np.array_equal(masked != images, blind)
    output = images + np.where(blind, 3, 100)
    assert losses.blind_spot_loss(*map(torch.from_numpy, (output, images, blind))) == 3


def test_the_rayleigh_term_is_least_at_the_true_level():
    envelope = np.random.default_rng(0).rayleigh(size=(1, 1, 256, 256))
    scan = torch.from_numpy(0.5 + np.log(envelope) / losses.NEPERS_PER_RANGE)
    offsets = np.arange(-10, 11) / 255
    best = min(offsets, key=lambda offset: losses.rayleigh_loss(scan.mean() + offset + 0 * scan, scan))
    assert abs(best) <= 1 / 255


def test_the_ssim_term_agrees_with_scikit_image():
    from skimage.metrics import structural_similarity

    one, other = SCANS[0] / 255, cv2.blur(SCANS[0], (5, 5)) / 255
    loss = losses.ssim_loss(*(torch.from_numpy(image)[None, None] for image in (one, other)))
    assert 1 - loss == pytest.approx(structural_similarity(one, other, data_range=1), abs=0.03)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_updates_are_near_orthogonal(shape):
    torch.manual_seed(0)
    assert (abs(torch.linalg.svdvals(orthogonalised(100 * torch.randn(shape))) - 1) < 0.35).all()


def test_drawn_grain_is_like_the_measured_grain():
    rng = np.random.default_rng(0)
    grain = cv2.GaussianBlur(rng.normal(0, 40, (256, 256)), (0, 0), 2, sigmaY=0.7)
    drawn = draw_grain(rng, grain_filters([np.uint8(120 + grain)])[0], (256, 256))
    for axis in (0, 1):
        assert np.diff(drawn, axis=axis).std() == pytest.approx(np.diff(grain, axis=axis).std(), rel=0.25)


@pytest.mark.parametrize("name", ["prssd", "prssd-memory", "prssd-paper", "ddpm", "lprnn"])
def test_a_resumed_run_gives_the_same_weights(tmp_path, name):
    straight = Trainer(small_recipe(name), SCANS, tmp_path / "straight", CPU)
    list(straight.steps())
    interrupted = Trainer(small_recipe(name), SCANS, tmp_path / "resumed", CPU)
    list(islice(interrupted.steps(), 5))
    interrupted.save()
    resumed = Trainer(small_recipe(name), SCANS, tmp_path / "resumed", CPU)
    assert len(list(resumed.steps())) == 7
    assert all(map(torch.equal, straight.network.parameters(), resumed.network.parameters()))
    with pytest.raises(UnspeckleError, match="another recipe"):
        Trainer(small_recipe(name, seed=9), SCANS, tmp_path / "resumed", CPU)
    with pytest.raises(UnspeckleError, match=f"holds a {name} network"):
        Trainer(small_recipe("lprnn" if name == "prssd" else "prssd"), SCANS, tmp_path / "resumed", CPU)


def test_a_stored_recipe_of_the_strip_network_trains_the_one_that_replaced_it(tmp_path):
    settings = 'kind = "strips"\nseed = 1\nsteps = 9\nlearning_rate = 0.003\nscreens = 16\nmiss_cost = 1\n'
    (tmp_path / "mine.toml").write_text(f"{settings}widths = [16, 32, 48]")
    assert isinstance(Trainer(load_recipe(str(tmp_path / "mine.toml")), SCANS, None, CPU).network, LayoutNet)


def test_flatness_counts_changes_only_well_inside_a_patch_of_one_grey():
    scan = torch.from_numpy(speckled(64, 64))[None, None] / 255
    scan[..., :32] = 0.1
    in_tissue, in_fluid = scan.clone(), scan.clone()
    in_tissue[..., 28:] += 0.2
    in_fluid[..., :16] += 0.2
    assert losses.flatness_loss(in_tissue, scan) == 0
    assert losses.flatness_loss(in_fluid, scan) == pytest.approx(0.2 / 4)


@pytest.mark.parametrize("step", [0, 1])
def test_every_weight_of_a_network_with_memory_learns_with_or_without_a_lead_in(step):
    task = Trainer(small_recipe("prssd-memory"), SCANS, None, CPU).task
    load_exported(task.network, WEIGHTS / "prssd.onnx")
    with torch.autocast("cpu", torch.bfloat16):
        loss = task.loss(step)
    loss.backward()
    assert all(weight.grad is not None and weight.grad.any() for weight in task.network.parameters())


def test_a_second_stage_starts_from_the_first_s_weights_and_resumes_from_its_own(tmp_path):
    def second_stage():
        trainer = Trainer(small_recipe("prssd-finish", steps=2), SCANS, tmp_path / "second", CPU)
        trainer.start_from(earlier_weights(tmp_path / "first"))
        return trainer

    list((first := Trainer(small_recipe(steps=2), SCANS, tmp_path / "first", CPU)).steps())
    second = second_stage()
    assert all(map(torch.equal, first.network.parameters(), second.network.parameters()))
    list(second.steps())
    assert all(map(torch.equal, second.network.parameters(), second_stage().network.parameters()))
    assert not all(map(torch.equal, first.network.parameters(), second.network.parameters()))


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", ["prssd", "prssd-memory", "prssd-paper", "ddpm", "lprnn"])
def test_mixed_precision_follows_full_precision(name, precision):
    recipe = small_recipe(name, steps=5, learning_rate=0.02)
    mixed, full = (
        list(Trainer(recipe, SCANS, None, devices).steps()) for devices in (Devices(precision=precision), CPU)
    )
    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.03)


def test_two_ranks_average_their_gradients(tmp_path):
    recipe, scans = small_recipe("ddpm", steps=1), save_scans(tmp_path / "scans")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    train = ["train", scans, "-o", tmp_path / "two.onnx", "--recipe", save_recipe(tmp_path, recipe), "--threads=1"]
    command = [*torchrun, f"--master-port={free_port()}", "-m", "unspeckle", *train]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    assert result.stdout.count("Wrote") == 1, result.stderr
    momenta = []
    for rank in range(2):
        list(Trainer(recipe, load_scans(scans, "training"), tmp_path / str(rank), CPU, _as_rank(rank)).steps())
        momenta.append(read_checkpoint(tmp_path / str(rank), "").tensors["momentum.unet.head.weight"])
    both = read_checkpoint(tmp_path / "two.checkpoint.safetensors", "").tensors["momentum.unet.head.weight"]
    assert not torch.allclose(*momenta, atol=1e-6)
    assert torch.allclose(both, sum(momenta) / 2, atol=1e-6)


def _as_rank(rank):
    def make_task(recipe, *rest):
        return DdpmTask(msgspec.structs.replace(recipe, seed=recipe.seed + rank * SEEDS_PER_RANK), *rest)

    return make_task


def test_divergence_leaves_the_last_good_checkpoint(tmp_path):
    trainer = Trainer(small_recipe(learning_rate=1e20), SCANS, tmp_path / "run", CPU)
    trainer.save()
    good = (tmp_path / "run").read_bytes()
    with pytest.raises(UnspeckleError, match="diverged"):
        list(trainer.steps())
    assert (tmp_path / "run").read_bytes() == good


def test_the_command_trains_an_engine_that_matches_its_network(tmp_path):
    recipe, engine, scans = small_recipe(steps=120), tmp_path / "mine.onnx", save_scans(tmp_path / "scans")
    (scans / "notes.txt").write_text("probe 2")
    assert "notes.txt" in succeed(
        "train", scans, "-o", engine, "--recipe", save_recipe(tmp_path, recipe), "--threads", 1
    )
    frame = speckled(64, 160, seed=5)
    result = Despeckler(engine, "openvino-fp32", strength=1)(frame)
    assert result.std() < 0.9 * frame.std()
    network = Trainer(recipe, load_scans(scans), tmp_path / "mine.checkpoint.safetensors", CPU).network
    assert difference(result, 255 * network(torch.from_numpy(frame)[None, None] / 255).detach().numpy()).max() < 0.51
    assert b"site-packages" not in engine.read_bytes() + (WEIGHTS / "prssd.onnx").read_bytes()


def test_the_command_trains_a_network_with_memory_on_from_an_onnx_file(tmp_path):
    recipe, engine = save_recipe(tmp_path, small_recipe("prssd-memory", steps=2)), tmp_path / "mine.onnx"
    scans, start = save_scans(tmp_path / "scans"), WEIGHTS / "prssd.onnx"
    succeed("train", scans, "-o", engine, "--recipe", recipe, "--start-from", start, "--threads", 1)
    mine, shipped = (list(Despeckler(each, region="all").video(SCANS)) for each in (engine, start))
    assert 0 < difference(mine, shipped).mean() < 0.5


@pytest.mark.parametrize(
    ("name", "changes"), [("overlays", {"steps": 300, "crops": 6}), ("layout", {"steps": 400, "screens": 4})]
)
def test_the_masks_networks_learn(tmp_path, monkeypatch, name, changes):
    monkeypatch.setattr(f"unspeckle.calibration.training.tasks.{name}.SIMULATED_SCANS", 10)
    # Drawing a screen costs more than learning from it, so each is used several times.
    monkeypatch.setattr("unspeckle.calibration.training.tasks.layout.SCREENS_IN_PLAY", 60)
    monkeypatch.setattr("unspeckle.calibration.training.tasks.layout.NEW_SCREENS_PER_STEP", 1)
    recipe = msgspec.structs.replace(load_recipe(name), **changes)
    if name == "overlays" and not any(map(os.path.isdir, recipe.font_folders)):
        lacking("fonts-liberation is not installed")
    trainer = Trainer(recipe, SCANS, tmp_path / "run", CPU)

    def unseen_loss():
        return sum(trainer.task.loss(step).item() for step in range(9000, 9800, 100))

    before = unseen_loss()
    list(trainer.steps())
    assert unseen_loss() < 0.8 * before


def test_an_empty_folder_and_a_misspelt_recipe(tmp_path):
    assert "no scans" in refusal("train", tmp_path, "-o", tmp_path / "a.onnx")
    (tmp_path / "recipe.toml").write_text("kind = 'prssd'\nstepz = 3")
    with pytest.raises(UnspeckleError, match="stepz"):
        load_recipe(str(tmp_path / "recipe.toml"))


def test_a_folder_with_label_masks_among_the_scans(tmp_path):
    cv2.imwrite(save_scans(tmp_path) / "0_mask.png", np.uint8(255) * (SCANS[0] > 128))
    with pytest.raises(UnspeckleError, match=r"label masks.*0_mask\.png"):
        load_scans(tmp_path)


def test_each_data_set_is_split_60_to_40(tmp_path):
    save_scans(tmp_path / "breast", 5)
    save_scans(tmp_path / "thyroid", 10, first_seed=5)
    breast = {scan.tobytes() for scan in load_scans(tmp_path / "breast")}
    taught, held = ({scan.tobytes() for scan in load_scans(tmp_path, part)} for part in ("training", "held-out"))
    assert (len(taught), len(taught & breast), len(held), len(taught & held)) == (9, 3, 6, 0)


def test_the_shipped_prssd_fast_has_its_recipe_s_shape():
    name = "prssd-fast"
    network = RealTimeUNet(**msgspec.structs.asdict(load_recipe(name).network) | {"factored": False})
    load_exported(network, WEIGHTS / f"{name}.onnx")
    assert difference(on_frame(network, SCANS[0]), Despeckler(name, strength=1, region="all")(SCANS[0])).max() <= 1
