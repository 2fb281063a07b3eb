"""Runs the tests of on_device/, and the GPU tools, on the stand-in driver."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import lacking, refusal, run
from samples import speckled
from stand_in import build_stand_in

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, tensorrt_rtx):
    return build_stand_in(tmp_path_factory.mktemp("stand-in"))


@pytest.mark.parametrize("binding", ["cuda-bindings", "pycuda"])
def test_the_driver_contract_and_the_worker(stand_in, binding):
    if binding == "pycuda" and not importlib.util.find_spec("pycuda"):
        lacking("PyCUDA is not installed; .ci/install_pycuda builds it")
    folder = HERE / "on_device"
    command = [
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-c",
        os.devnull,
        "--rootdir",
        folder,
        "--confcutdir",
        folder,
        "-k",
        # What the kernels compute does not depend on the binding, so those long comparisons run once.
        binding
        if binding == "cuda-bindings"
        else f"{binding} and not (match or fare or steadied or pytorch or real_screens)",
    ]
    result = subprocess.run(
        [sys.executable, *command, "-p", "no:cacheprovider", folder], env=stand_in, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^\d+ passed, \d+ deselected", result.stdout, re.MULTILINE), result.stdout


@pytest.fixture
def without_tensorrt(stand_in):
    return stand_in | {"UNSPECKLE_TENSORRT": "tensorrt"}


def gpu_check(environment, report, preamble):
    """Its exit status and its report, in a Python that has first run `preamble`."""
    program = f"import runpy, sys\n{preamble}\nrunpy.run_module('unspeckle.tools.gpu_check', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", program, report], env=environment, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done.returncode, report.read_text()


def test_gpu_check_needs_no_openvino_msgspec_or_zmq_and_lists_what_it_cannot_run(without_tensorrt, tmp_path):
    preamble = """
sys.modules.update(dict.fromkeys(["openvino", "msgspec", "zmq", "av"]))
from unspeckle.calibration.export import eager
on_any_device = eager.TorchNetworks
eager.TorchNetworks = lambda device: on_any_device("cpu")  # the stand-in's memory is the host's
"""
    status, report = gpu_check(without_tensorrt, tmp_path / "report.md", preamble)
    assert (status, report.splitlines()[-1].partition(":")[0]) == (3, "PARTIAL")
    assert "Stand-in GPU (sm86)" in report
    assert "through cuda-bindings | passed | within" in report
    assert re.search(r"copies alone, at 1080p \| passed \| p50 .*prepare", report)
    assert "FP16, against the CPU | not run | TensorRT is not installed" in report
    assert "PyTorch, as a stand-in, against the CPU | passed | 99.5% of pixels within" in report
    assert "PyTorch, as a stand-in: the whole step at 1080p | passed | p50" in report
    assert "PyTorch, as a stand-in: live at 1080p | not run" in report


@pytest.mark.parametrize(
    ("fault", "reported"),
    [
        ("sys.modules['cv2'] = None", "The remaining checks | FAILED | ModuleNotFoundError"),
        ("parity.kernels_match = lambda _: 1 / 0", "cuda-bindings | FAILED | ZeroDivisionError"),
        ("parity.kernels_match = lambda _: os._exit(9)", "the process ended before its next check did"),
    ],
)
def test_gpu_check_writes_its_report_whatever_is_raised(without_tensorrt, tmp_path, fault, reported):
    if "parity" in fault:
        fault = f"import os\nfrom unspeckle.tools.gpu_check import parity\n{fault}"
        fault += "\nparity.sampler_kernel_matches = sys.exit"  # which spares the test the other checks
    status, report = gpu_check(without_tensorrt, tmp_path / "report.md", fault)
    assert status not in (0, 3)
    assert reported in report
    assert report.splitlines()[-1].startswith("FAILED")


def test_doctor_checks_parity_where_there_is_a_gpu(without_tensorrt):
    assert re.search(r"ok +Kernel parity +within", run("doctor", env=without_tensorrt).stdout)


def test_an_old_driver_is_named_as_the_cause(stand_in, tmp_path):
    np.save(tmp_path / "a.npy", speckled())
    options = {"env": stand_in | {"STAND_IN_CUDA": "12040"}, "cwd": tmp_path}
    said = run("replay", "a.npy", "-o", "b.npy", **options).stdout
    assert re.search(r"runs on openvino .*driver is too old.*CUDA 12\.4.* 580 .*tensorrt-rtx-cu12", said)
    assert "driver is too old" in refusal("replay", "a.npy", "-o", "c.npy", "--runtime", "tensorrt", **options)
