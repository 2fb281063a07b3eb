import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import difference

from unspeckle.engines.masks.layout import Area, ScreenLayout
from unspeckle.engines.masks.reading import MaskReader
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.pixels.scale import SCALES
from unspeckle.engines.runtimes import reference
from unspeckle.engines.runtimes.contract import Geometry, Job
from unspeckle.engines.runtimes.cpu import CpuSession, scan_of
from unspeckle.engines.runtimes.temporal import SteadiedEstimator

layouts = st.builds(Layout, st.integers(1, 50), st.integers(1, 90), st.sampled_from([1, 3]), st.sampled_from([8, 16]))


class FixedRuntime:
    name = "fixed"

    def __init__(self, output):
        self.output = output

    def open(self, geometry, *, wait):
        return SteadiedEstimator(lambda _: self.output, geometry)


@given(layouts, st.sampled_from(SCALES), st.floats(0, 1))
def test_the_fused_step_follows_the_contract_and_a_dropped_draft_leaves_no_past(area, scale, strength):
    rng, geometry = np.random.default_rng(0), Geometry(area, scale, spares_graphics=False)
    output, tissue = rng.random(geometry.padded_size, np.float32), np.uint8(255) * (rng.random(area.shape[:2]) < 0.8)
    tissue[0, 0] = tissue[-1, -1] = 255  # so that the box is the whole frame
    layout = ScreenLayout(Area.given(tissue), spares_graphics=False)
    session = CpuSession(MaskReader(), None, FixedRuntime(output), geometry, wait=True)
    plain = reference.ReferenceEstimator(lambda _: output)
    for may_use_past in (True, True, False):
        frame = rng.integers(0, area.white, area.shape, area.dtype, endpoint=True)
        output += rng.normal(0, 0.01, output.shape)
        session.start(Job(frame[::-1].copy(), layout, area.bits))
        fused, reading, _ = session.start(Job(frame, layout, area.bits, strength, may_use_past)).finish()
        estimate = plain.estimate(scan_of(reading, scale, area.white), may_use_past)
        expected = reference.blended(frame, reading, estimate, scale, area.white, strength)
        assert difference(fused, expected).max() <= (1 if area.bits == 8 else 4)
        assert np.array_equal(fused[tissue == 0], frame[tissue == 0])
