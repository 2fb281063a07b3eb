import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import succeed
from samples import difference

from unspeckle import Despeckler, UnspeckleError, b_mode


def test_iq_rf_and_an_envelope_give_one_picture():
    rng, depth = np.random.default_rng(0), np.arange(512)[:, None]
    iq = sum(
        rng.normal(size=(8, 2)).view(complex).T * np.exp(-(((depth - middle) / 9) ** 2)) for middle in range(60, 450, 7)
    )
    assert np.array_equal(b_mode(iq), b_mode(abs(iq)))
    rf = (iq * np.exp(2j * np.pi * depth / 5)).real
    assert difference(b_mode(rf), b_mode(iq)).max() <= 1
    assert difference(b_mode(np.int16(rf / abs(rf).max() * 32767)), b_mode(iq)).max() <= 3


@given(st.floats(1e-20, 1e20), st.floats(10, 120), st.floats(0, 1))
def test_grey_is_linear_in_decibels(peak, range_db, share):
    echoes = peak * np.array([[1, 10 ** (-share * range_db / 20), 0]])
    assert difference(b_mode(echoes, range_db), [[255, 255 * (1 - share), 0]]).max() <= 0.501


@pytest.mark.parametrize(
    ("echoes", "cause"),
    [(np.ones((2, 8, 8)), "each frame"), (np.full((8, 8), np.nan), "NaN"), (np.full((8, 8), -20.0), "decibels")],
)
def test_refusals(echoes, cause):
    with pytest.raises(UnspeckleError, match=cause):
        b_mode(echoes)


def test_replay_takes_real_echoes(data, tmp_path):
    with np.load(data / "raw/bk-phantom-iq.npz") as archive:
        np.save(tmp_path / "iq.npy", max(archive.values(), key=np.size))
    for source in (tmp_path / "iq.npy", data / "raw/picmus-cysts-envelope.npy"):
        succeed("replay", source, "-o", tmp_path / "out.npy", "--overwrite", "--echoes")
        frame, result = b_mode(np.load(source)), np.load(tmp_path / "out.npy")
        assert np.array_equal(result, Despeckler()(frame))
        assert np.diff(result.astype(int), axis=0).std() < 0.6 * np.diff(frame.astype(int), axis=0).std()


def test_with_a_fixed_white_a_strong_echo_dims_nothing_else():
    echoes = np.array([[2000, 200, 20, 2, 0]]) * 1j
    assert b_mode(echoes, white=2000).tolist() == [[255, 170, 85, 0, 0]]
    echoes[0, 0] *= 50
    assert b_mode(echoes, white=2000).tolist() == [[255, 170, 85, 0, 0]]
    for white in (0, -20, np.nan):
        with pytest.raises(UnspeckleError, match="white must be"):
            b_mode(echoes, white=white)
