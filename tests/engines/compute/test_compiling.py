"""Compiled loops are kept where that is possible, and give the right answer where it is not."""

import os
import resource
import subprocess
import sys

import pytest

LOOP = """
from unspeckle.engines.compute.compiling import compiled

@compiled("i8(i8)")
def scaled(value):
    return {factor} * value

print(scaled(7), "loaded" if scaled.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run_loop(tmp_path):
    def run_loop(factor, **options):
        script = tmp_path / "loop.py"
        if not script.exists() or script.read_text() != LOOP.format(factor=factor):
            script.write_text(LOOP.format(factor=factor))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr

    return run_loop


def test_a_full_cache_neither_fails_nor_serves_the_code_of_an_older_version(run_loop):
    def leave_room_for_the_index_alone():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert run_loop(2) == ("14 compiled", "")
    answer, warning = run_loop(3, preexec_fn=leave_room_for_the_index_alone)
    assert answer == "21 compiled"
    assert "NUMBA_CACHE_DIR" in warning
    assert run_loop(3) == ("21 compiled", "")


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"], ids=["index", "code"])
def test_a_damaged_cache_is_filled_again(run_loop, tmp_path, damaged):
    run_loop(2)
    (path,) = (tmp_path / "cache").rglob(damaged)
    path.write_bytes(path.read_bytes()[:100])
    assert run_loop(2) == ("14 compiled", "")
    assert run_loop(2) == ("14 loaded", "")
