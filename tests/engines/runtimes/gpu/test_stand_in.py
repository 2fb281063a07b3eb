"""Runs the tests of on_device/, and the GPU tools, on the stand-in driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import need_module, refusal, run
from samples import speckled
from stand_in import build_stand_in

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, tensorrt_rtx):
    return build_stand_in(tmp_path_factory.mktemp("stand-in"))


def run_on_device(environment, selection):
    """The tests of on_device/ that `pytest -k` selects. None may be skipped."""
    folder = HERE / "on_device"
    apart_from_this_run = ["-c", os.devnull, "--rootdir", folder, "--confcutdir", folder, "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *apart_from_this_run, "-k", selection, folder]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^\d+ passed, \d+ deselected", result.stdout, re.MULTILINE), result.stdout


def test_the_driver_contract_and_the_worker_through_cuda_bindings(stand_in):
    run_on_device(stand_in, "cuda-bindings and not real_screens")


def test_the_driver_contract_and_the_worker_through_pycuda(stand_in):
    need_module("pycuda", "PyCUDA is not installed; .ci/install_pycuda builds it")
    # What the kernels compute does not depend on the binding, so those long comparisons run once.
    run_on_device(stand_in, "pycuda and not (match or fare or steadied or pytorch or real_screens)")


def test_the_kernels_on_real_screens(data, stand_in):
    run_on_device(stand_in, "cuda-bindings and real_screens")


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
