import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unspeckle.engines.masks.colour import Tint
from unspeckle.engines.masks.layout import MOST_MENDINGS, Area, ScreenLayout, mended
from unspeckle.engines.masks.reading import read_frame
from unspeckle.engines.masks.regions import Box
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.tools.gpu_check.samples import screen

FRAME = screen(Layout(96, 128, 3, 8))  # with a panel and a patch of flow


def counts_under(layout):
    return read_frame(layout, FRAME, 8, lambda luma: np.zeros_like(luma[::2, ::2])).counts


@given(st.booleans(), st.booleans())
def test_mending_ends_within_its_bound_and_leaves_the_old_layout_alone(has_new_panel, has_new_tint):
    everywhere = np.full(FRAME.shape[:2], 255, np.uint8)
    area = Area(Box(0, 0, 128, 96), everywhere, speckled=everywhere.copy(), solid=everywhere.copy())
    limits = [100 if is_new else np.inf for is_new in (has_new_panel, has_new_tint)]
    layouts = [first := ScreenLayout(area, Tint(FRAME[..., [1, 1, 1]], everywhere), True, *limits)]
    for _ in range(MOST_MENDINGS + 1):
        layouts.append(mended(layouts[-1], counts_under(layouts[-1]), FRAME, 8))
    assert layouts[-1] is layouts[-2]
    assert len(set(layouts)) == 1 + has_new_panel + has_new_tint
    assert (layouts[-1].area is not area, layouts[-1].tint is not first.tint) == (has_new_panel, has_new_tint)
    assert area.solid.all()
    assert area.speckled.all()
