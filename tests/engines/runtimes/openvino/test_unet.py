import numpy as np
import pytest
from running import need_module
from samples import difference, frames_of, speckled

from unspeckle import Despeckler
from unspeckle.engines.catalogue import find_network
from unspeckle.engines.runtimes.contract import UNET_CELLS
from unspeckle.engines.runtimes.openvino.core import has_bfloat16

CINE = [np.roll(speckled(), shift, 1) // 2 + speckled(seed=1 + shift) // 4 for shift in range(4)]


def filtered(engine, runtime, frames):
    return np.stack(list(Despeckler(engine, runtime, strength=1, region="all").video(frames)))


@pytest.mark.parametrize("engine", ["prssd", "prssd-fast"])
def test_the_parts_give_what_the_whole_file_does(engine, tmp_path):
    unnamed = tmp_path / "unnamed.onnx"
    unnamed.write_bytes(find_network(engine).read_bytes().replace(UNET_CELLS.encode(), UNET_CELLS.upper().encode()))
    assert "bfloat16" not in Despeckler(unnamed, "openvino").provenance
    deep = [frame * np.uint16(257) for frame in CINE]
    in_parts = filtered(find_network(engine), "openvino-fp32", deep)
    assert difference(in_parts, filtered(unnamed, "openvino", deep)).max() <= 1


def test_a_layer_that_a_user_has_added_is_not_left_out(tmp_path):
    need_module("onnx")
    import onnx

    model = onnx.load(find_network("prssd-fast"))
    model.graph.node[-1].output[0] = "before"
    model.graph.node.append(onnx.helper.make_node("Mul", ["before", "before"], ["despeckled"]))
    onnx.save(model, tmp_path / "squared.onnx")
    squared = filtered("prssd-fast", "openvino-fp32", CINE[:1]) ** 2.0 / 255
    assert abs(filtered(tmp_path / "squared.onnx", "openvino", CINE[:1]) - squared).max() < 1.5


def test_the_provenance_names_bfloat16_where_it_is_used():
    assert ("runtime openvino in bfloat16," in Despeckler(runtime="openvino").provenance) == has_bfloat16()
    assert "runtime openvino," in Despeckler(runtime="openvino-fp32").provenance
    assert "runtime openvino," in Despeckler("ddpm", "openvino").provenance


@pytest.mark.parametrize("engine", ["prssd", "prssd-fast", "prssd-large"])
def test_bfloat16_stays_within_a_grey_level_of_fp32(engine, data):
    frames = frames_of(data / "cines" / "Reg_Image_18122_crop.mp4")[:24]
    apart = difference(filtered(engine, "openvino", frames), filtered(engine, "openvino-fp32", frames))
    assert (apart <= 1).mean() > 0.999
    assert apart.any() == has_bfloat16()
