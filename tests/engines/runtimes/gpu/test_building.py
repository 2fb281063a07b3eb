"""What TensorRT-RTX and NVRTC really do without a GPU."""

import re
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper
from running import refusal, run, succeed
from samples import anatomy, difference, save_halving_network, save_network

from unspeckle import Despeckler
from unspeckle.engines.catalogue import ENGINES, find_network
from unspeckle.engines.masks.overlays import NETWORK as OVERLAYS
from unspeckle.engines.runtimes.gpu.kernels import cubin, kernel_files
from unspeckle.engines.runtimes.gpu.tensorrt.building import BuildSpec, build_plan
from unspeckle.engines.runtimes.gpu.tensorrt.precision import with_precision

pytestmark = pytest.mark.usefixtures("tensorrt_rtx")


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("UNSPECKLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.mark.parametrize("sm", [75, 80, 86, 87, 89, 90, 100, 120])
def test_the_kernels_compile(sm):
    image = cubin(sm)
    assert image.startswith(b"\x7fELF")
    assert all(f".text.{path.stem}".encode() in image for path in kernel_files())


@pytest.mark.parametrize(
    ("engine", "precision"),
    [("ddpm-4", "fp16"), ("prssd", "fp32"), ("prssd", "int8")],
)
def test_the_build_command(tmp_path, engine, precision):
    succeed("build", "--engine", engine, "--precision", precision, "--target", "sm86", "-o", tmp_path / "a.engine")
    (cached,) = (tmp_path / "cache").iterdir()
    assert cached.read_bytes() == (tmp_path / "a.engine").read_bytes()
    assert cached.stat().st_size > find_network(engine).stat().st_size / 4


@pytest.mark.parametrize("engine", [name for name, each in ENGINES.items() if each.file and not each.is_filter])
def test_shipped_networks_build(tensorrt_rtx, engine):
    assert len(build_plan(tensorrt_rtx, BuildSpec(find_network(engine), "fp16", 86, ""))) > 50_000


def test_the_overlay_network_builds(tensorrt_rtx):
    assert len(build_plan(tensorrt_rtx, BuildSpec(OVERLAYS, "fp16", 86, ""))) > 20_000
    assert not tensorrt_rtx.errors  # where the library reports misuse, such as objects that go in the wrong order


def test_the_kernels_get_python_s_constants(monkeypatch):
    before = cubin(86)
    monkeypatch.setattr("unspeckle.engines.runtimes.temporal.MEMORY", 0.5)
    assert cubin(86) != before


def test_kernels_are_compiled_again_by_another_compiler(tmp_path, monkeypatch):
    for version in ((13, 0), (13, 0), (13, 1)):
        monkeypatch.setattr("unspeckle.engines.runtimes.gpu.kernels.compiler_version", lambda now=version: now)
        cubin(86)
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_fp16_is_fp16_throughout():
    graph = onnx.load_from_string(with_precision(find_network("prssd"), "fp16")).graph
    assert graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert "Cast" not in {node.op_type for node in graph.node}


def test_a_user_s_network_builds_or_is_refused_with_the_cause(tmp_path):
    assert "Wrote" in succeed("build", "--engine", save_halving_network(tmp_path / "a.onnx"), "--target", "sm_120")
    rgb = save_network(tmp_path / "rgb.onnx", [helper.make_node("Relu", ["image"], ["out"])], channels=3)
    assert "(1, 1, H, W)" in refusal("build", "--engine", rgb, "--target", "sm86")
    (tmp_path / "junk.onnx").write_text("junk")
    assert "not a readable ONNX" in refusal("build", "--engine", tmp_path / "junk.onnx", "--target", "sm86")


def test_the_cache_key_follows_all_that_a_plan_depends_on(tmp_path, tensorrt_rtx, monkeypatch):
    spec = BuildSpec(find_network("prssd"), "fp16", 86, "A")
    changes = ({}, {"network": save_halving_network(tmp_path / "a.onnx")}, {"precision": "fp32"}, {"sm": 89})
    keys = [replace(spec, **change).cache_entry(tensorrt_rtx) for change in (*changes, {"longest_side": 4096})]
    classic = replace(tensorrt_rtx, edition="tensorrt")
    keys += [replace(spec, device_name=name).cache_entry(classic) for name in "AB"]
    monkeypatch.setattr(tensorrt_rtx.api, "__version__", "99")
    keys.append(spec.cache_entry(tensorrt_rtx))
    assert len(set(keys)) == len(keys)


def test_without_a_gpu_auto_says_so_and_tensorrt_refuses(tmp_path):
    cv2.imwrite(tmp_path / "a.png", anatomy().speckled)
    replay = ("replay", tmp_path / "a.png", "-o", tmp_path / "b.png")
    assert "NVIDIA driver" in refusal(*replay, "--runtime", "tensorrt")
    assert "NVIDIA driver" in refusal("live", "--to", "null", "--runtime", "tensorrt")
    assert re.search("runs on openvino .*NVIDIA driver", succeed(*replay))
    assert "--target takes sm75" in refusal("build")


def test_doctor_gives_a_remedy_for_all_that_is_missing():
    lines = succeed("doctor").splitlines()
    assert any(re.match("ok +OpenVINO", line) for line in lines)
    missing = [line for line in lines if line.startswith("missing")]
    assert any("GPU" in line for line in missing)
    assert all(re.search("; .*(install|check)", line) for line in missing)


def test_a_quantized_engine_runs_on_both_runtimes(tmp_path):
    (tmp_path / "clips").mkdir()
    for seed in range(12):
        cv2.imwrite(tmp_path / f"clips/{seed}.png", anatomy(200, 300, seed).speckled)
    engine = tmp_path / "int8.onnx"
    assert re.search(r"Lost -?0\.[0-3]\d dB", succeed("quantize", tmp_path / "clips", "-o", engine))
    frame = anatomy(seed=99).speckled
    assert 0 < difference(Despeckler(engine)(frame), Despeckler()(frame)).mean() < 1.5
    assert (Despeckler(engine)(np.full((64, 64), 30, np.uint8)) == 30).all()
    assert "Wrote" in succeed("build", "--engine", engine, "--target", "sm86")


def test_a_quantization_that_loses_too_much_is_refused(tmp_path):
    cv2.imwrite(tmp_path / "faint.png", anatomy().speckled // 10)  # whose ranges clip any normal scan
    result = run("quantize", tmp_path / "faint.png", "-o", tmp_path / "int8.onnx")
    assert "over the limit of 0.3" in result.stderr
    assert not (tmp_path / "int8.onnx").exists()
