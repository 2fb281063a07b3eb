"""Frames go from Python's packer to the page's own reader and painter, in a browser."""

import base64
from contextlib import closing

import numpy as np
import pytest
from pages import shown

from unspeckle.engines.masks.regions import Box
from unspeckle.stream.frame import Facts, FilteredArea, Frame, Tally
from unspeckle.stream.sinks.browser.packing import Packer
from unspeckle.stream.sinks.browser.serving import PAGE

FACTS = Facts(Tally(1, 1), 0)


def random_box(rng, height, width):
    x, y = int(rng.integers(width)), int(rng.integers(height))
    return Box(x, y, int(rng.integers(1, width - x + 1)), int(rng.integers(1, height - y + 1)))


def scribbled(rng, pixels, box):
    """With grey, with colour, or by one level in one channel of one pixel."""
    pixels = pixels.copy()
    part = np.atleast_3d(pixels)[box.slices]
    kind = rng.integers(3)
    if kind == 0:
        part[-1, -1, rng.integers(part.shape[2])] ^= 1
    else:
        part[:] = rng.integers(0, 256, (*part.shape[:2], 1 if kind == 1 else part.shape[2]))
    return pixels


def random_frames(rng):
    for shape in [(70, 97, 3), (70, 97), (64, 64, 3), (1, 1, 3), (33, 5), (70, 97, 3)]:
        pixels = np.zeros(shape, np.uint8)
        for _ in range(8):
            pixels = scribbled(rng, pixels, random_box(rng, *shape[:2]))
            box = random_box(rng, *shape[:2])
            tissue = np.packbits(rng.random(box.area) < 0.5)
            yield Frame(pixels, FACTS, FilteredArea(box, scribbled(rng, pixels, box)[box.slices], tissue))


def expected_view(frame, view, split):
    result, original = (np.atleast_3d(each) * np.ones(3, int) for each in (frame.pixels, frame.original))
    if view == "residual":
        return (128 + 2 * (original - result)[..., [1, 1, 1]]).clip(0, 255)
    edge = {"filtered": 0, "original": result.shape[1], "split": int(split * result.shape[1] + 0.5)}[view]
    return np.hstack([original[:, :edge], result[:, edge:]])


@pytest.fixture
def page(browser):
    with closing(browser.new_page()) as page:
        page.route("**/*.js", lambda route: route.fulfill(path=PAGE / route.request.url.rpartition("/")[2]))
        page.route("**/", lambda route: route.fulfill(body="<canvas id=canvas></canvas>", content_type="text/html"))
        page.goto("http://localhost/")  # answered above, and not by a server
        yield page


def test_every_view_is_exact_whichever_frames_are_drawn_and_however_the_bytes_arrive(page):
    rng = np.random.default_rng(0)
    frames = list(random_frames(rng))
    packer = Packer()
    stream = b"".join(packer.pack(frame, 8, True, {}) for frame in frames)
    cuts = sorted({0, 3, *rng.integers(len(stream), size=200).tolist(), len(stream)})
    count = page.evaluate(
        """async ([text, cuts]) => {
            const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
            const body = new ReadableStream({ start(queue) {
                cuts.slice(1).forEach((end, index) => queue.enqueue(bytes.slice(cuts[index], end)));
                queue.close();
            } });
            window.all = await Array.fromAsync((await import("./frames.js")).framesIn(body));
            window.picture = new (await import("./picture.js")).Picture(canvas);
            return all.length;
        }""",
        [base64.b64encode(stream).decode(), cuts],
    )
    assert count == len(frames)
    for view in ("filtered", "split", "original", "residual"):
        for index in [*rng.permutation(8), *range(8, len(frames), 3)]:
            split = rng.choice([0.3, 0.5])
            page.evaluate("([at, view, split]) => picture.draw(all[at], view, split)", [int(index), view, float(split)])
            assert np.array_equal(shown(page), expected_view(frames[index], view, split))


def test_a_colour_screen_costs_one_channel_of_what_has_changed():
    rng = np.random.default_rng(0)
    screens = np.full((2, 540, 960, 3), (30, 50, 90), np.uint8)
    screens[:, 96:416, 320:640] = rng.integers(0, 256, (2, 320, 320, 1))
    packer = Packer()
    _, changed, repeated = (len(packer.pack(Frame(screens[index], FACTS), 8, False, {})) for index in (0, 1, 1))
    assert 320 * 320 < changed < 320 * 320 + 1000
    assert repeated < 1000
