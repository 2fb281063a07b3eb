import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import difference, speckled

from unspeckle import Despeckler
from unspeckle.engines.compute import tiles


@pytest.fixture
def small_tiles():
    def shrink(side, margin):
        for name, value in (("MOST_WHOLE_PX", 0), ("SIDE_PX", side), ("MARGIN_PX", margin)):
            patch.setattr(tiles, name, value)

    with pytest.MonkeyPatch.context() as patch:
        yield shrink


def test_each_pixel_comes_from_well_inside_a_tile(small_tiles):
    small_tiles(20, 4)

    @given(st.integers(1, 70), st.integers(1, 70))
    def check(height, width):
        numbers = np.arange(height * width, dtype=np.float32).reshape(height, width)

        def spoil_cut_edges(place):
            part, (down, across) = (
                numbers[place].copy(),
                (each.indices(n) for each, n in zip(place, numbers.shape, strict=True)),
            )
            assert part.shape == tiles.tile_size(height, width)
            part[: 4 * (down[0] > 0)] = part[len(part) - 4 * (down[1] < height) :] = -1
            part[:, : 4 * (across[0] > 0)] = part[:, part.shape[1] - 4 * (across[1] < width) :] = -1
            return part

        assert np.array_equal(tiles.in_tiles(spoil_cut_edges, (height, width)), numbers)

    check()


@pytest.mark.parametrize("engine", ["prssd", "ddpm"])
def test_tiles_leave_no_seam(small_tiles, engine):
    frame = speckled(300, 900)
    whole = Despeckler(engine)(frame)
    small_tiles(512, tiles.MARGIN_PX)
    assert difference(Despeckler(engine)(frame), whole).max() <= 1
