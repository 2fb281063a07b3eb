"""Viewers to test: their servers, a scanner to feed one, and tabs."""

import subprocess
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect
from running import COMMAND, kill_all, viewer_url

from unspeckle import Publisher

TABLET = {"has_touch": True, "is_mobile": True, "viewport": {"width": 800, "height": 1100}}


class Scanner(threading.Thread):
    """Sends `frame` 20 times a second, unless it is None. Without `repeats`, it sends each new frame only once."""

    def __init__(self, address, frame):
        super().__init__(daemon=True)
        self.publisher, self.frame, self.pixel_mm, self.on = Publisher(address), frame, None, True
        self.time_s = None
        self.repeats = True
        self.start()

    def run(self):
        sent = None
        with self.publisher:
            while self.on:
                if (frame := self.frame) is not None and (self.repeats or frame is not sent):
                    self.publisher.send(frame, self.time_s, pixel_mm=self.pixel_mm)
                    sent = frame
                time.sleep(0.05)

    def close(self):
        self.on = False


@contextmanager
def serving(*arguments, port=0, **options):
    """The command's process, with its viewer's address as `url`."""
    command = [*COMMAND, *map(str, arguments), f"--port={port}", "--no-open"]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
    try:
        process.url = viewer_url(process)
        yield process
    finally:
        if process.poll() is None:
            kill_all(process)
        process.communicate()


@contextmanager
def tab_on(browser, url, **device):
    """Once it shows a picture. An error in its scripts fails the test."""
    errors = []
    with closing(browser.new_context(**device)) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.goto(url)
        expect(page.locator("#picture")).to_be_visible()
        yield page
    assert not errors


def snapshot(page):
    """Its name, its pixels and its description."""
    with page.expect_download() as download:
        page.keyboard.press("s")
    with Image.open(download.value.path()) as image:
        return download.value.suggested_filename, np.asarray(image.convert("RGB")), image.text["Description"]


def export(page, folder, **fields):
    """The file, under the name that the dialog has promised."""
    page.get_by_role("button", name="Export").click()
    for name, value in fields.items():
        page.select_option("#kind", value) if name == "kind" else page.fill(f"#{name}", str(value))
    promised = page.locator("#export-name").inner_text()
    with page.expect_download(timeout=200_000) as download:
        page.get_by_role("button", name="Save", exact=True).click()
    assert download.value.suggested_filename == promised
    download.value.save_as(folder / promised)
    return folder / promised


def place_on_page(page, x, y, canvas="canvas"):
    """Of a point of the picture."""
    box = page.locator(f"#{canvas}").bounding_box()
    width, height = page.locator(f"#{canvas}").evaluate("it => [it.width, it.height]")
    return box["x"] + x * box["width"] / width, box["y"] + y * box["height"] / height


def measure(page, *points, press=None):
    for point in points:
        (press or page.mouse.click)(*place_on_page(page, *point))
    return page.locator("#distances").inner_text()


def cut_off(page):
    """The labels and banners that cannot be read whole."""
    return page.locator("#tags span, #banners p, #name, #distances, #place").evaluate_all(
        """all => all.filter(it => {
            const { left, right } = it.getBoundingClientRect();
            return it.scrollWidth > it.clientWidth + 1 || left < 0 || right > innerWidth;
        }).map(it => it.textContent)"""
    )
