import numpy as np
import pytest
import torch
from samples import difference, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.calibration.export.onnx_file import load_exported
from unspeckle.calibration.networks.memory import ALLOWED_SHIFT, FAINTEST, Guard, MemoryUNet, moved, with_memory
from unspeckle.calibration.networks.on_frame import on_cine, on_frame
from unspeckle.calibration.recipe import load_recipe
from unspeckle.calibration.training.starting import earlier_weights
from unspeckle.engines.catalogue import find_network
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.runtimes.contract import Geometry, Scan
from unspeckle.engines.runtimes.memory.reference import ReferenceMemoryEstimator

FRAMES = np.stack([speckled(110, 140)[at:, 2 * at :][:96, :128] for at in range(3)])


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = MemoryUNet((8, 16), (2, 1)).eval().requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(0, 0.05)
    return network


def test_gain_and_offset_pass_through_any_weights(network, monkeypatch):
    monkeypatch.setattr("unspeckle.calibration.networks.memory.FAINTEST", 0)  # it only guards a division
    image, past = torch.rand(1, 1, 32, 48), torch.rand(1, 2, 32, 48) - 0.5
    (estimate, gates), (brighter, same_gates) = network(image, past), network(2 * image + 0.3, 2 * past)
    assert torch.allclose(brighter, 2 * estimate + 0.3, atol=1e-4)
    assert torch.allclose(same_gates, gates, atol=1e-5)


def test_a_past_of_zeros_gives_the_still(network):
    image = torch.rand(1, 1, 32, 48)
    assert torch.allclose(network(image, torch.zeros(1, 2, 32, 48))[0], network.still(image), atol=1e-6)


def test_gates_in_use_are_steeper_than_those_that_learn(network):
    past = (torch.rand(1, 2, 32, 48) - 0.5).expand(2, -1, -1, -1)
    in_use = network.gates(past)[0]
    learning, shown = network.train().gates(past)
    assert torch.allclose(shown, in_use)
    assert (in_use.logit().std((1, 2)) > 1.2 * learning.logit().std((1, 2))).all()


def test_the_guard_lets_new_speckle_pass():
    past = (speckled(128, 160, 1).astype(np.float32) - speckled(128, 160, 2)) / 255
    assert (Guard()(torch.from_numpy(past).expand(1, 2, -1, -1)) == 1).all()


@pytest.mark.parametrize("shift", [-0.2, 0.1])
@pytest.mark.parametrize(("corner", "gates"), [(24, np.s_[3:4]), (28, np.s_[3:5])], ids=["on a gate", "between four"])
def test_the_guard_shuts_any_gates_over_a_patch_that_has_shifted(network, shift, corner, gates):
    past = torch.zeros(1, 2, 64, 64)
    past[:, 0] = torch.tensor([0.01, 0.01, -0.01, -0.01]).repeat(16)  # a slope of 0.02 across, and none down
    past[:, 0, corner : corner + 8, corner : corner + 8] += shift
    network.gates.verdict.bias.fill_(10)
    found = network.gates(past)[0]
    assert torch.allclose(found[:, gates, gates], torch.tensor(ALLOWED_SHIFT * (0.01 + FAINTEST) / shift) ** 2)
    assert (found[:, :2] == 1).all()


def test_the_u_net_sees_the_running_mean_and_the_news(network):
    image, recalled = torch.rand(1, 1, 32, 48), torch.rand(1, 2, 32, 48)
    mean = with_memory(network, image, recalled, torch.ones_like(image))[0][:, 1:]
    hints = network.hints(torch.cat([image, recalled[:, :1]], 1) - mean)
    assert torch.allclose(network(image, recalled - image)[0], network.unet(mean, hints), atol=1e-5)


def test_training_computes_what_the_runtimes_do(network):
    def infer(image, past):
        estimate, gates = network(torch.from_numpy(image)[None, None], torch.from_numpy(past)[None])
        return estimate[0, 0].numpy(), gates[0].numpy()

    runtime, tissue = ReferenceMemoryEstimator(infer, Geometry(Layout.of(FRAMES[0]))), np.full_like(FRAMES[0], 255)
    images = torch.from_numpy(FRAMES)[:, None, None] / 255
    runtime.estimate(Scan(FRAMES[0], tissue, 255), True)
    kept = torch.cat([network.still(images[0]), images[0]], 1)
    for frame, image in zip(FRAMES[1:], images[1:], strict=True):
        expected = runtime.estimate(Scan(frame, tissue, 255), True)
        motion = torch.nn.functional.interpolate(torch.from_numpy(runtime.motion)[None], frame.shape, mode="bilinear")
        middles = torch.from_numpy(np.indices(frame.shape, np.float32)[::-1] + 0.5)
        places = (middles + motion).permute(0, 2, 3, 1) / torch.tensor(frame.shape[::-1]) * 2 - 1
        kept, _ = with_memory(network, image, moved(kept, places), (places.abs() < 1).all(-1)[:, None].float())
        assert difference(kept[0, 0].numpy(), expected).max() < 1e-3


@pytest.mark.parametrize("name", ["prssd", "prssd-large"])
def test_the_shipped_weights_have_their_recipe_s_shape(name):
    shape = load_recipe(f"{name}-memory").network
    network = MemoryUNet(shape.widths, shape.depths, shape.decoder_depths).eval()
    load_exported(network, find_network(name))
    results = list(Despeckler(name, "openvino-fp32", strength=1, region="all").video(FRAMES))
    assert difference(on_cine(network, FRAMES), results).max() <= 1


@pytest.mark.parametrize("more_channels", [0, 8])
def test_memory_and_channels_can_be_added_to_a_network_for_stills(more_channels):
    shape = load_recipe("prssd-fast").network
    network = MemoryUNet([width + more_channels for width in shape.widths], shape.depths, shape.decoder_depths).eval()
    network.unet.residual = False
    earlier_weights(find_network("prssd-fast"))(network)
    expected = Despeckler("prssd-fast", strength=1, region="all")(FRAMES[0])
    assert (
        difference(on_frame(lambda image: network(image, torch.zeros(1, 2, 96, 128))[0], FRAMES[0]), expected).max()
        <= 1
    )
    for other in ("prssd", "lprnn"):
        with pytest.raises(UnspeckleError, match="holds another network"):
            earlier_weights(find_network(other))(network)
