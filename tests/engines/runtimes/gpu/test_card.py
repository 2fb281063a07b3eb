import os
import subprocess
from pathlib import Path

import pytest
from running import need_program

from unspeckle.engines.runtimes.gpu.drivers.contract import NoGpuError
from unspeckle.engines.runtimes.gpu.tensorrt.library import find_edition
from unspeckle.tools.gpu_check.outcome import Outcome
from unspeckle.tools.gpu_check.report import conclusion


@pytest.fixture
def card(tmp_path, monkeypatch):
    def card(line):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("UNSPECKLE_TENSORRT", "tensorrt")
    monkeypatch.setattr("unspeckle.engines.runtimes.gpu.tensorrt.library.find_spec", lambda _: None)
    return card


@pytest.mark.parametrize(
    ("line", "extra", "advice"),
    [
        ("NVIDIA GeForce RTX 4070, 580.65.06, 8.9", "tensorrt-rtx", "to use the NVIDIA GeForce RTX 4070"),
        ("NVIDIA H100, 550.54, 9.0", "tensorrt-cu12", r"pip install '.\[tensorrt-cu12]'"),
        ("NVIDIA A100-SXM4-40GB, 580.65.06, 8.0", "tensorrt", r"pip install '.\[tensorrt]'"),
        ("NVIDIA GeForce RTX 3060, 535.54, 8.6", "tensorrt-rtx-cu12", "tensorrt-rtx-cu12"),
        ("NVIDIA GeForce RTX 3060, 530.30, 8.6", None, "needs 535 or later"),
        ("Tesla T4, 470.82, 7.5", None, "driver is too old"),
        ("GeForce GTX 1080, 580.65, 6.1", None, "older than TensorRT supports"),
        ("No devices were found", None, "TensorRT is not installed"),
    ],
)
def test_the_demo_installs_and_a_plain_install_advises_what_suits_the_card(card, line, extra, advice):
    card(line)
    command = [need_program("make"), "--dry-run", "--always-make", "demo"]
    planned = subprocess.check_output(command, cwd=Path(__file__).parents[4], text=True)
    assert f"'.[{extra}]' || echo" in planned if extra else "tensorrt" not in planned
    with pytest.raises(NoGpuError, match=advice):
        find_edition()


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [
        (("passed", "not run", "passed"), 0),
        (("passed", "passed", "not run"), 3),
        (("passed", "FAILED", "passed"), 1),
        (("not run",) * 3, 1),
    ],
)
def test_only_a_check_in_which_tensorrt_ran_is_a_pass(verdicts, status):
    names = ("Kernels", "Kernels through pycuda", "prssd on TensorRT FP16")
    assert conclusion([Outcome(name, verdict, "") for name, verdict in zip(names, verdicts, strict=True)])[1] == status
