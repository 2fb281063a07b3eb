"""An install that its user cannot write to works without a home folder, as in a container run with --user."""

import os
import shutil
from pathlib import Path

import numpy as np
from running import read_stats, succeed
from samples import frames_of, save_video, speckled

import unspeckle
from unspeckle import Despeckler


def test_live_runs_where_nothing_can_be_cached(tmp_path):
    copy = tmp_path / "site/unspeckle"
    left_out = shutil.ignore_patterns("__pycache__", ".*", "build", "tests", "docs")
    shutil.copytree(Path(unspeckle.__file__).parent, copy, ignore=left_out)
    # A file in a cache folder's place stops root too, which permissions would not.
    for module in list(copy.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PATH": os.defpath, "PYTHONPATH": str(copy.parent), "HOME": str(tmp_path / "home")}
    clip = save_video(tmp_path / "clip.mkv", [speckled()] * 25, "ffv1", "bgr0")

    options = ("--budget-ms", 9000, "--to", "shown.mkv", "--stats", "stats.json")
    printed = succeed("live", clip, *options, cwd=tmp_path, env=environment)

    assert printed.count("Set NUMBA_CACHE_DIR") == 1
    assert list(read_stats(tmp_path / "stats.json")["engines"]) == ["prssd"]
    assert np.array_equal(frames_of(tmp_path / "shown.mkv")[0], Despeckler()(speckled()))
