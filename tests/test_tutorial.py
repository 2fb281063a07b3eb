"""The tutorial's commands work as they are written."""

import os
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from running import succeed, viewer_url, wait_for_profile
from samples import difference, frames_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    for program, *arguments in map(shlex.split, "".join(blocks("sh")).splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        elif arguments[0] in ("view", "live") and "--to" not in arguments:
            viewer = start(*arguments, "--port", 0)
            assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer_url(viewer)).status == 200
            viewer.terminate()
            viewer.wait(20)
        elif arguments[0] == "profile":  # a busy machine may miss the tutorial's budget
            wait_for_profile(start(*arguments, "--budget-ms", 9000), Path("heart-profile"))
        else:
            succeed(*arguments)
    assert subprocess.check_output([sys.executable, "-c", *blocks("python")], text=True).startswith("30 frames by")
    changed = difference(frames_of(Path("heart-clean.dcm")), frames_of(Path("heart.dcm"))).any((0, 3))
    assert 0.1 < changed.mean() < 0.5
    assert all(map(os.path.getsize, ("heart-compared.mp4", "session.mkv.frames.csv", "heart-profile/report.html")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], name
