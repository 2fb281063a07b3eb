"""Looks at the viewer and at reports, in a browser."""

from contextlib import closing

import numpy as np
from playwright.sync_api import expect
from running import eventually
from samples import difference

expect.set_options(timeout=20_000)
# The cells and the parts of charts that lie beyond the screen's sides.
CUT_OFF = """[...document.querySelectorAll("td, th, svg circle, svg text")]
    .filter(it => it.getBoundingClientRect().left < 0 || it.getBoundingClientRect().right > innerWidth)
    .map(it => it.outerHTML)"""


def shown(page, canvas="canvas"):
    width, pixels = page.locator(f"#{canvas}").evaluate(
        "it => [it.width, it.getContext('2d').getImageData(0, 0, it.width, it.height).data.join()]"
    )
    return np.array(pixels.split(","), np.uint8).reshape(-1, width, 4)[..., :3]


def shows(page, expected, canvas="canvas", within=1):
    expected = expected if expected.ndim == 3 else np.dstack([expected] * 3)
    eventually(
        lambda: (got := shown(page, canvas)).shape == expected.shape and difference(got, expected).max() <= within
    )


def overflow_px(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def read_report(browser, path):
    """Its verdict and what it says of itself, once it is seen to fit a phone and a sheet of paper."""
    with closing(browser.new_page(viewport={"width": 390, "height": 800})) as page:
        page.goto(path.as_uri())
        assert overflow_px(page) <= 0
        assert not page.evaluate(CUT_OFF)
        assert page.locator("#verdict").bounding_box()["y"] < 120
        page.set_viewport_size({"width": 700, "height": 1000})
        page.emulate_media(media="print")
        assert overflow_px(page) <= 0
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        names, values = (page.locator(f"#about {tag}").all_inner_texts() for tag in ("dt", "dd"))
        return page.locator("#verdict").inner_text(), dict(zip(names, values, strict=True))
