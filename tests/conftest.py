import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from hypothesis import settings
from running import COMMAND, eventually, kill_all, lacking, need_module, need_program

from unspeckle.engines.runtimes.gpu.tensorrt.library import load_library
from unspeckle.stream.links.client import Delivery, FrameClient

collect_ignore = ["engines/runtimes/gpu/on_device"]  # test_stand_in.py runs these, in a process of their own

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--list-skipped", type=Path, metavar="FILE", help="name the skipped tests, for `pytest @FILE`")


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--list-skipped"):
        names = sorted(report.nodeid for report in terminalreporter.stats.get("skipped", []))
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


@pytest.fixture(scope="session")
def data():
    if not Path(os.environ.get("UNSPECKLE_DATA", ""), "cines").is_dir():
        lacking("UNSPECKLE_DATA does not name the folder of real scans")
    return Path(os.environ["UNSPECKLE_DATA"])


@pytest.fixture
def address():
    """Makes ipc addresses, in a folder short enough for them."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield lambda name="link": f"ipc://{folder}/{name}"


@pytest.fixture
def hosts():
    """Two network namespaces with a cable between them. Gives the prefix that runs a command in each."""
    ip, names = need_program("ip"), [f"unspeckle-{os.getpid()}-{side}" for side in "ab"]
    if subprocess.run([ip, "netns", "add", names[0]], capture_output=True).returncode:
        lacking("making network namespaces needs root")
    try:
        commands = [f"netns add {names[1]}", f"-n {names[0]} link add cable type veth peer cable netns {names[1]}"]
        for number, name in enumerate(names, 1):
            commands += [f"-n {name} addr add 10.77.0.{number}/24 dev cable", f"-n {name} link set cable up"]
            commands.append(f"-n {name} link set lo up")
        for command in commands:
            subprocess.run([ip, *command.split()], check=True)
        yield [[ip, "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name])


@pytest.fixture
def start():
    """Starts `unspeckle` commands, and leaves none behind."""
    started = []

    def start(*arguments, prefix=(), **options):
        command = [*prefix, *COMMAND, *map(str, arguments)]
        started.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            kill_all(process)
        process.communicate()


@pytest.fixture(scope="session")
def browser():
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    path = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def tensorrt_rtx():
    need_module("tensorrt_rtx", "TensorRT-RTX has no wheel for this platform")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNSPECKLE_TENSORRT", "tensorrt_rtx")
        yield load_library()


@pytest.fixture(scope="session")
def gstreamer():
    need_module("gi", "GStreamer's Python binding is not installed; `unspeckle doctor` says how")


@pytest.fixture
def spawn():
    """Starts other programs, and leaves none behind."""
    started = []

    def spawn(*command, **options):
        started.append(subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield spawn
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def acquire(start, address):
    """Starts `acquire`, and gives its process and a function that waits for a frame of which something is true."""
    with closing(FrameClient(address("raw"))) as subscriber:

        def next_frame(wanted=lambda frame: True):
            return eventually(
                lambda: isinstance(got := subscriber.receive(), Delivery) and wanted(got.frame) and got.frame
            )

        yield lambda *arguments, **options: (
            start("acquire", *arguments, "--listen", address("raw"), **options),
            next_frame,
        )
