import numpy as np
import pytest
from samples import difference, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.engines.pixels.depth import BitDepth, bits_in_use

TWELVE = speckled() * np.uint16(16)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("hot", [0, 5000, 20000, 65535])
def test_hot_pixels_do_not_count(bits, hot):
    frame = speckled().astype(np.uint16) << (bits - 8)
    frame[10:13, 20:23] = hot
    assert bits_in_use(frame) == bits


def test_a_dim_picture_with_a_few_bright_echoes_keeps_their_depth():
    frame = TWELVE // 8
    frame[40:44, 20:60] = 3800
    assert bits_in_use(frame) == 12


def test_a_flash_is_soon_forgotten_and_a_dark_spell_does_not_pump():
    depth, flash, dark = BitDepth(), TWELVE * 16, TWELVE // 8
    seen = [depth.follow(frame) for frame in [TWELVE] * 30 + [flash] + [TWELVE] * 30 + [dark] * 200]
    assert seen[29:32] == [12, 16, 16]
    assert set(seen[45:160]) == {12}
    assert seen[-1] == 10


def test_a_declared_depth_is_believed():
    assert BitDepth().eight_bit(TWELVE // 16, 12).max() == speckled().max() // 16
    despeckle, dim = Despeckler("hybrid"), TWELVE // 16
    assert np.array_equal(next(despeckle.video([dim], bits=12)), despeckle(dim, bits=12))
    assert difference(despeckle(dim, bits=12), despeckle(dim)).mean() > 0.1
    with pytest.raises(UnspeckleError, match="from 8 to 16"):
        despeckle(dim, bits=32)
