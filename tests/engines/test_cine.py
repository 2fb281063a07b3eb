"""What carries over between frames, and what must not."""

import threading

import cv2
import numpy as np
import pytest
from samples import difference, speckled

from unspeckle import Despeckler
from unspeckle.engines.masks.overlays import OverlayNetwork
from unspeckle.engines.masks.search import Search
from unspeckle.engines.runtimes.openvino.graph import ANY_SIZE, Graph

WHITE, GREY, YELLOW = (255, 255, 255), (205, 205, 205), (255, 255, 0)
FAINT_LEVELS = 25  # docs/masks.md says that a fainter graphic can be missed
GRAPHICS = {
    "text": lambda frame, ink: cv2.putText(frame, "D 2.34 cm", (250, 190), 0, 0.6, ink, 1, cv2.LINE_AA),
    "caliper": lambda frame, ink: cv2.drawMarker(frame, (167, 103), ink, markerSize=13),
    "line": lambda frame, ink: cv2.line(frame, (100, 300), (400, 300), ink),
    "panel": lambda frame, ink: cv2.putText(
        cv2.rectangle(frame, (300, 260), (390, 290), (0, 0, 0), -1), "1.2 cm", (310, 282), 0, 0.6, ink
    ),
}


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(threads=1)


def screens(count, tint=(1, 1, 1), times=2, width=480):
    """An enlarged scan that drifts, on a black screen."""
    scan = cv2.resize(speckled(400 // times, 560 // times), None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)
    for shift in range(count):
        frame = np.zeros((480, 640, 3), np.uint8)
        frame[40:440, 40 : 40 + width] = np.rint(0.75 * scan[:, shift : shift + width, None] * tint)
        yield frame


@pytest.mark.parametrize("kind", GRAPHICS)
@pytest.mark.parametrize(("ink", "times"), [(WHITE, 1), (WHITE, 2), (GREY, 2), (YELLOW, 2)])
def test_a_graphic_is_exact_in_its_first_frame_and_leaves_no_hole(despeckle, kind, ink, times):
    *frames, bare, after = screens(7, times=times)
    marked, cine = GRAPHICS[kind](bare.copy(), ink), despeckle.cine()
    contrast = difference(marked, bare).max(2)
    results = [cine.step(frame).pixels for frame in (*frames, marked, after)]
    is_exact = (results[-2] == marked).all(2)
    assert is_exact[contrast > FAINT_LEVELS].all()
    assert is_exact[contrast > 10].mean() > 0.99  # with the fringe of smoothed lettering
    assert cine.last.mask.on_frame(after)[contrast > 10].all()


def test_masks_look_at_little_of_a_quiet_cine(despeckle, monkeypatch):
    cine, looked, find = despeckle.cine(), [], OverlayNetwork.grade
    first, *frames = screens(30)
    cine.step(first)
    monkeypatch.setattr(
        OverlayNetwork, "grade", lambda self, luma, *a, **k: looked.append(luma.size) or find(self, luma, *a, **k)
    )
    searches, search = [], Search.run
    monkeypatch.setattr(Search, "run", lambda *arguments: searches.append(1) or search(*arguments))
    for frame in frames:
        cine.step(frame)
    assert len(searches) == 1
    assert 0 < sum(looked) < 0.15 * len(frames) * first[..., 0].size


def test_a_search_on_the_side_gives_the_same_pixels():
    frames = list(screens(34, (1, 0.8, 0.5)))
    assert difference(*(list(Despeckler(threads=threads).video(frames)) for threads in (1, 2))).max() <= 1


def test_a_wider_sector_is_filtered_in_its_first_frame(despeckle):
    cine = despeckle.cine()
    for frame in (*screens(4, width=400), wider := list(screens(5, width=460))[-1]):
        cine.step(frame)
    assert cine.last.mask.on_frame(wider)[40:440, 440:500].mean() > 0.97 * 255


def test_doppler_and_a_tint_come_and_go_without_a_trace():
    despeckle, grey, sepia = (
        Despeckler(threads=1, temporal=False),
        list(screens(6, times=1)),
        list(screens(6, (1, 0.8, 0.5), 1)),
    )
    doppler = cv2.circle(grey[1].copy(), (300, 200), 60, (200, 30, 0), -1)
    frames = [grey[0], doppler, grey[2], sepia[3], grey[4]]
    cine = despeckle.cine()
    for frame in frames:
        assert difference(cine.step(frame).pixels, despeckle(frame)).mean() < 0.4
        assert (cine.last.mask.on_frame(frame) > 0)[despeckle.tissue(frame)].mean() > 0.995


def test_a_live_cine_does_not_wait_for_a_new_size_to_compile(monkeypatch):
    despeckle, may_compile, compile_ = Despeckler(runtime="openvino"), threading.Event(), Graph._compile
    compiled = []

    def held_back(self, size):
        assert size == ANY_SIZE or may_compile.wait(60)
        compiled.append(size)
        return compile_(self, size)

    monkeypatch.setattr(Graph, "_compile", held_back)
    frames = [speckled(100, 150, seed) for seed in range(3)]
    cine = despeckle.cine(live=True)
    meanwhile = [cine.step(frame).pixels for frame in frames]
    assert set(compiled) == {ANY_SIZE}
    may_compile.set()
    assert np.array_equal(meanwhile, list(despeckle.video(frames)))
    assert len(set(compiled)) == 2
