import weakref

import numpy as np
import pytest
from samples import speckled

from unspeckle import Despeckler
from unspeckle.engines.catalogue import find_network
from unspeckle.engines.runtimes.openvino.graph import ANY_SIZE, SIZES_KEPT, STILLS_TO_RECUR, Graph
from unspeckle.engines.runtimes.openvino.runtime import OpenVinoRuntime


@pytest.fixture
def compiled(monkeypatch):
    sizes, compile_ = [], Graph._compile
    monkeypatch.setattr(Graph, "_compile", lambda self, size: sizes.append(size) or compile_(self, size))
    return sizes


def test_stills_of_many_sizes_compile_nothing_more(compiled):
    despeckle = Despeckler(runtime="openvino", region="all")
    for index in range(3 * STILLS_TO_RECUR):
        despeckle(speckled(32 * (1 + index % 4), 32 * (1 + index % 3)))
    assert compiled == [ANY_SIZE]


@pytest.mark.parametrize("engine", ["prssd", "prssd-fast", "ddpm", "lprnn"])
def test_a_size_that_recurs_is_compiled_once_and_keeps_its_pixels(engine, compiled):
    despeckle, still = Despeckler(engine, "openvino", strength=1, region="all"), speckled(352, 416) * np.uint16(257)
    first = despeckle(still)
    assert compiled == [ANY_SIZE]
    *_, last = (despeckle(still) for _ in range(STILLS_TO_RECUR + 1))
    assert compiled == [ANY_SIZE, (352, 416)]
    assert np.array_equal(first, last)


def test_only_the_latest_sizes_are_kept(compiled):
    despeckle = Despeckler("prssd-fast", "openvino", region="all")
    heights = [32 * (1 + index) for index in range(SIZES_KEPT + 1)]
    for height in [*heights, heights[-1], heights[0]]:
        list(despeckle.video(speckled(height, 32, seed) for seed in range(2)))
    assert [height for height, _ in compiled[1:]] == [*heights, heights[0]]


@pytest.mark.parametrize("engine", ["prssd", "ddpm"])
def test_a_runtime_s_graphs_are_freed_with_it_and_wait_for_no_collection(engine):
    runtime = OpenVinoRuntime(find_network(engine), 1)
    graph = weakref.ref(runtime._network.graphs[0])
    del runtime
    assert graph() is None


@pytest.mark.parametrize(("engine", "expected"), [("prssd", [False, True, True]), ("prssd-fast", [True])])
def test_a_live_cine_s_first_frame_starts_to_compile_the_graphs_that_later_frames_need(engine, expected):
    despeckle = Despeckler(engine, "openvino", region="all")
    despeckle.cine(live=True)(speckled(64, 96))
    assert [graph.recurs((64, 96)) for graph in despeckle.loaded.general.cpu._network.graphs] == expected
