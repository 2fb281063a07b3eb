import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import difference

from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.pixels.scale import SCALES
from unspeckle.engines.runtimes.contract import Geometry
from unspeckle.engines.runtimes.cpu import CpuSession
from unspeckle.engines.runtimes.reference import ReferenceSession, run_whole

layouts = st.builds(Layout, st.integers(1, 50), st.integers(1, 90), st.sampled_from([1, 3]), st.sampled_from([8, 16]))


@given(st.builds(Geometry, layouts, st.sampled_from(SCALES)), st.floats(0, 1))
def test_the_fused_step_follows_the_contract(geometry, strength):
    rng, area = np.random.default_rng(0), geometry.area
    output, tissue = rng.random(geometry.padded_size, np.float32), np.uint8(255) * (rng.random(area.shape[:2]) < 0.8)
    sessions = (CpuSession(lambda _: output, geometry), ReferenceSession(lambda _: output, geometry))
    for tolerance in (0, 0.03):
        frame = rng.integers(0, area.white, area.shape, area.dtype, endpoint=True)
        output += rng.normal(0, 0.01, output.shape)
        fused, plain = (run_whole(each, geometry, frame, strength, tissue, tolerance) for each in sessions)
        assert difference(fused, plain).max() <= (1 if area.bits == 8 else 4)
        assert np.array_equal(fused[tissue == 0], frame[tissue == 0])
