"""Runs the product as a user would."""

import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

COMMAND = [sys.executable, "-m", "unspeckle"]
TIMEOUT_S = 300


@functools.cache
def preloaded():
    """It ends with its stdin, and so with the tests."""
    command = [sys.executable, "-P", Path(__file__).with_name("preloaded.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def run(*arguments, cwd=".", **options):
    """In a process of its own. With any of `subprocess.run`'s options, that is a fresh interpreter."""
    words = list(map(str, arguments))
    if options or threading.current_thread() is not threading.main_thread():
        return subprocess.run([*COMMAND, *words], cwd=cwd, capture_output=True, text=True, timeout=TIMEOUT_S, **options)
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as errors:
        request = {"arguments": words, "environment": dict(os.environ), "folder": os.path.abspath(cwd)}
        print(
            json.dumps(request | {"outputs": [out.name, errors.name], "timeout_s": TIMEOUT_S}), file=preloaded().stdin
        )
        return subprocess.CompletedProcess(words, int(preloaded().stdout.readline()), out.read(), errors.read())


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments, **options):
    """The one line with which the command fails."""
    result = run(*arguments, **options)
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    return line


def wait_for_profile(command, folder):
    """For a budget so long that no machine misses it. Returns the profile.

    On a busy machine the worker may stall, and the frames that then go out unfiltered make the command fail. Nothing
    else may, and most frames must have been filtered.
    """
    errors = command.communicate(timeout=TIMEOUT_S)[1]
    assert (folder / "profile.json").exists(), errors
    profile = json.loads((folder / "profile.json").read_text())
    (run,) = profile["runs"]
    shown = run["statistics"]["shown"]
    assert run["due_ms"]["max"] < run["statistics"]["budget_ms"]
    assert run["unfiltered"] < shown / 2
    has_stalled = run["unfiltered"] > shown / 100
    assert command.returncode == (2 if has_stalled else 0), errors
    return profile


def read_stats(path):
    stats = json.loads(path.read_text())
    assert stats["captured"] == stats["shown"] + sum(stats["dropped"].values())
    assert stats["shown"] == sum(stats["engines"].values())
    return stats


def eventually(condition, patience_s=90):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def kill_all(process):
    """The parent is stopped first, or it would replace the children as they die."""
    family = [process]
    with suppress(psutil.NoSuchProcess):
        process.suspend()
        family = [*process.children(recursive=True), process]
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def lacking(reason):
    """Users may lack things. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_module(name, reason=None):
    """One that an extra brings. A plain install has none of those, even in CI."""
    if not find_spec(name):
        (pytest.skip if os.environ.get("PLAIN_INSTALL") else lacking)(reason or f"{name} is not installed")


def need_program(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def viewer_url(process):
    return next(line for line in process.stdout if line.startswith("Viewer: ")).split()[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]
