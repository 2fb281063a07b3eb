import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from monai import transforms
from monai.data import MetaTensor
from PIL import Image
from samples import difference, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.transforms import Despeckle

FRAMES = np.array([speckled(seed=seed) for seed in range(4)])
CLEAN = np.array([Despeckler()(frame) for frame in FRAMES])


def test_importing_it_leaves_torch_alone():
    subprocess.run(
        [sys.executable, "-c", "import sys, unspeckle.transforms; sys.exit('torch' in sys.modules)"], check=True
    )


@pytest.mark.parametrize("shape", [(4, 1, 96, 128), (2, 2, 1, 96, 128)])
def test_each_image_of_a_batch_is_a_still(shape):
    assert np.array_equal(Despeckle()(FRAMES.reshape(shape)), CLEAN.reshape(shape))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_a_tensor_keeps_its_type(dtype):
    white = 1 if dtype.is_floating_point else 255
    given = torch.tensor(FRAMES[:1] / 255 * white).to(dtype).expand(3, -1, -1)
    result = Despeckle()(given)
    assert (type(result), result.dtype, result.shape) == (torch.Tensor, dtype, given.shape)
    assert difference(result.double() * 255 / white, CLEAN[0]).mean() < 0.5


def test_a_pil_image_stays_one():
    assert np.array_equal(Despeckle()(Image.fromarray(FRAMES[0])), CLEAN[0])


def test_in_monai_s_compose(tmp_path):
    cv2.imwrite(tmp_path / "a.png", FRAMES[0])
    load = [transforms.LoadImage(ensure_channel_first=True), transforms.ScaleIntensityRange(0, 255, 0, 1)]
    result = transforms.Compose([*load, Despeckle(depth_axis=-1)])(tmp_path / "a.png")
    assert isinstance(result, MetaTensor)
    assert result.meta["filename_or_obj"].endswith("a.png")
    assert difference(255 * result[0].T, CLEAN[0]).max() < 1


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_in_a_loader_s_workers(start):
    despeckle = Despeckle(threads=1)
    despeckle(FRAMES[:1])
    batches = [torch.tensor(FRAMES[:2, None]), torch.tensor(FRAMES[2:, None])]
    loader = torch.utils.data.DataLoader(
        batches, None, num_workers=1, collate_fn=despeckle, multiprocessing_context=start
    )
    assert np.array_equal(torch.cat(list(loader))[:, 0], CLEAN)


@pytest.mark.parametrize(
    ("given", "advice"),
    [(FRAMES, r"\(N, 1, H, W\)"), ({"image": FRAMES}, "Lambdad"), (FRAMES[:1] * 1.0, "divide grey levels by 255")],
)
def test_a_wrong_input_is_told_the_right_call(given, advice):
    with pytest.raises(UnspeckleError, match=advice):
        Despeckle()(given)


CLIP = np.array([np.roll(FRAMES[0], shift, 1) for shift in range(3)])  # as many frames as RGB has channels


@pytest.mark.parametrize(
    ("arranged", "options"),
    [
        (lambda clip: clip, {"time_axis": -3}),
        (lambda clip: torch.tensor(np.array([clip, clip])[:, None]), {"time_axis": -3}),
        (lambda clip: clip[:, None], {"time_axis": 0}),
        (lambda clip: clip.T[None], {"time_axis": -1, "depth_axis": -1}),
        (lambda clip: clip.T[None], {"time_axis": 3, "depth_axis": 2}),
    ],
)
def test_each_clip_along_the_time_axis_is_a_cine_of_its_own(arranged, options):
    despeckle = Despeckle(**options)
    expected = np.array(list(despeckle.despeckler.video(CLIP)))
    assert not np.array_equal(expected[2], despeckle.despeckler(CLIP[2]))
    assert np.array_equal(despeckle(arranged(CLIP)), arranged(expected))


@pytest.mark.parametrize("given", [FRAMES[0], FRAMES.reshape(2, 2, 96, 128), Image.fromarray(FRAMES[0])])
def test_what_is_no_clip_is_refused(given):
    with pytest.raises(UnspeckleError, match="time_axis"):
        Despeckle(time_axis=-3)(given)
