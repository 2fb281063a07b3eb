"""Draws the manual's pictures from the phantom. `make pictures` runs it, and needs Chromium."""

import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from running import COMMAND, need_program, run, viewer_url

from unspeckle import Despeckler
from unspeckle.stream.simulation.phantom import BREATH_PERIOD_S, Phantom

HERE = Path(__file__).parent
CINE_FPS = 20


def side_by_side(panes):
    labelled = [
        cv2.putText(
            cv2.copyMakeBorder(pane, 0, 28, 2, 2, 0), label, (8, len(pane) + 20), 0, 0.6, (255,) * 3, 1, cv2.LINE_AA
        )
        for label, pane in panes.items()
    ]
    return np.hstack(labelled)


def save_panes(name, panes):
    cv2.imwrite(HERE / name, side_by_side(panes), [cv2.IMWRITE_PNG_COMPRESSION, 9])


def cine():
    """One breath, so that it loops. It has passed once before, so that the first frame has a past too."""
    phantom, count, middle = Phantom(), round(BREATH_PERIOD_S * CINE_FPS), np.s_[130:400, 170:490]
    frames = [phantom.frame(index / CINE_FPS) for index in range(2 * count)]
    results = list(Despeckler().video(frames))
    first, *later = (
        Image.fromarray(side_by_side({"Original": frame[middle], "unspeckle": result[middle]}))
        for frame, result in zip(frames[count:], results[count:], strict=True)
    )
    first.save(HERE / "cine.webp", save_all=True, append_images=later, duration=1000 // CINE_FPS, quality=80)


def stills():
    frame, despeckle, middle = Phantom().frame(0), Despeckler(), np.s_[110:410, 170:470]
    clean, full = despeckle(frame), Despeckler(strength=1)(frame)
    save_panes("strengths.png", {"Original": frame[middle], "Default": clean[middle], "--strength 1": full[middle]})
    removed = (128 + 2 * (frame.astype(int) - clean)).clip(0, 255).astype(np.uint8)
    mask = np.dstack([frame] * 3)
    mask[tissue] = mask[tissue := despeckle.tissue(frame)] * (0.7, 0.8, 0.7) + (0, 50, 0)
    save_panes("checks.png", {"Residual (4)": np.dstack([removed] * 3), "Mask (5)": mask})


def viewer(page):
    command = [*COMMAND, "live", "--port=0", "--no-open", "--no-fallback"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as live:
        page.goto(viewer_url(live))
        page.get_by_role("button", name="Split").click()
        page.wait_for_timeout(6000)
        expect(page.locator("#banners p:visible")).to_have_count(0)
        page.screenshot(path=HERE / "viewer.png")
        live.terminate()


def profile(page):
    with tempfile.TemporaryDirectory() as folder:
        run("profile", "-o", folder, "--seconds", 5)
        page.goto(Path(folder, "report.html").as_uri())
        page.screenshot(path=HERE / "profile.png")


if __name__ == "__main__":
    stills()
    cine()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need_program("chromium")).new_page()
        page.set_viewport_size({"width": 1340, "height": 690})
        viewer(page)
        profile(page)
