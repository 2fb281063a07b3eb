import http.client
import re
import threading
import time
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from pages import overflow_px, shown, shows
from PIL import Image
from playwright.sync_api import expect
from running import eventually, kill_all, read_stats, viewer_url
from samples import difference, speckled
from watching import stage, stage_down

from unspeckle import Despeckler, Publisher

FRAME = speckled(120, 160)
CLEAN = Despeckler()(FRAME)


class Scanner(threading.Thread):
    """Sends `frame` 20 times a second, unless it is None."""

    def __init__(self, address):
        super().__init__(daemon=True)
        self.publisher, self.frame, self.on = Publisher(address), FRAME, True

    def run(self):
        with self.publisher:
            while self.on:
                if (frame := self.frame) is not None:
                    self.publisher.send(frame)
                time.sleep(0.05)


@pytest.fixture
def scanner(address):
    scanner = Scanner(address())
    scanner.start()
    yield scanner
    scanner.on = False


@pytest.fixture
def watch(start, browser, scanner):
    contexts, errors = [], []

    def watch(*arguments, **device):
        live = start(
            "live", scanner.publisher.address, "--port", 0, "--no-open", "--no-fallback", "--budget-ms", 400, *arguments
        )
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.goto(viewer_url(live))
        expect(page.locator("#picture")).to_be_visible()
        return page, live

    yield watch
    for context in contexts:
        context.close()
    assert not errors


def test_the_four_views(watch):
    page, _ = watch()
    shows(page, CLEAN)
    expect(page.locator("#banners p:visible:not(#frozen)")).to_have_count(0)
    page.get_by_role("button", name="Original").click()
    shows(page, FRAME)
    expect(page.locator("#unfiltered")).to_be_visible()
    page.keyboard.press("4")
    shows(page, (128 + 2 * (FRAME.astype(int) - CLEAN)).clip(0, 255))
    page.keyboard.press("3")
    shows(page, np.hstack([FRAME[:, :80], CLEAN[:, 80:]]))
    box = page.locator("#picture").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    shows(page, np.hstack([FRAME[:, :40], CLEAN[:, 40:]]))


def test_strength_and_engine_change_live(watch, scanner, tmp_path):
    page, live = watch("--stats", tmp_path / "stats.json")
    page.locator("#strength").fill("50")
    shows(page, Despeckler(strength=0.5)(FRAME))
    page.keyboard.press("e")
    page.locator("#engine").select_option("none")
    shows(page, FRAME)
    expect(page.locator("#unfiltered")).to_contain_text("old")
    scanner.on = False
    expect(page.locator("#no-signal")).to_contain_text("the feed has ended")
    assert live.wait(10) == 0
    stats = read_stats(tmp_path / "stats.json")
    assert {"prssd", "none"} <= set(stats["engines"])
    assert f"to paint p50 {stats['paint_ms']['p50']} ms" in live.stdout.read()
    assert stats["paint_ms"]["p50"] > 0


def test_freeze_holds_one_frame_for_every_view_and_for_a_snapshot(watch, scanner):
    page, _ = watch()
    shows(page, CLEAN)
    page.keyboard.press("Space")
    scanner.frame = np.zeros_like(FRAME)
    expect(page.locator("#frozen")).to_contain_text(re.compile(r"\d\.\d s old · Space"))
    with page.expect_download() as download:
        page.keyboard.press("s")
    assert np.array_equal(cv2.imread(download.value.path(), cv2.IMREAD_GRAYSCALE), CLEAN)
    page.keyboard.press("2")
    shows(page, FRAME)
    page.keyboard.press("Space")
    shows(page, scanner.frame)
    expect(page.locator("#frozen")).not_to_contain_text("Space")


def test_each_control_sends_its_own_change_alone(watch):
    page, _ = watch("--strength", 0.72)
    other = page.context.new_page()
    other.goto(page.url)
    page.locator("#engine").select_option("mlnlm-local")
    expect(page.locator("#right-tag")).to_have_text("Filtered · mlnlm-local · 72%")
    expect(page.locator("#loading")).to_be_hidden()
    page.locator("#engine").select_option("hybrid")
    assert page.evaluate("!loading.hidden || document.getElementById('right-tag').textContent.includes('hybrid')")
    other.locator("#strength").fill("30")
    for each in (page, other):
        expect(each.locator("#right-tag")).to_have_text("Filtered · hybrid · 30%")
        expect(each.locator("#engine")).to_have_value("hybrid")
        expect(each.locator("#strength")).to_have_value("30")


def test_a_split_has_labels_keys_and_a_snapshot_that_says_what_it_is(watch):
    page, _ = watch()
    page.keyboard.press("3")
    expect(page.locator("#tags span")).to_have_text(["Original", "Filtered · prssd · 70%"])
    tags, picture = (page.locator(each).bounding_box() for each in ("#tags", "#picture"))
    assert tags["y"] + tags["height"] <= picture["y"]  # clear of the scanner's own text
    page.locator("#engine").focus()
    for _ in range(5):
        page.keyboard.press("ArrowLeft")
    shows(page, split := np.hstack([FRAME[:, :64], CLEAN[:, 64:]]))
    expect(page.locator("#engine")).to_have_value("prssd")
    with page.expect_download() as download:
        page.keyboard.press("s")
    image = Image.open(download.value.path())
    saved = np.asarray(image.convert("RGB"))
    assert np.flatnonzero((saved[:120, :, 0] != split).any(0)).tolist() == [64]
    assert saved[120:, :60].any()
    assert saved[120:, 100:].any()
    assert Despeckler().provenance in image.text["Description"]


def test_freeze_keeps_the_last_seconds_and_still_tells_when_the_feed_ends(watch, scanner):
    page, _ = watch()
    shows(page, CLEAN)
    scanner.frame = FRAME[::-1]
    eventually(lambda: difference(shown(page)[..., 0], CLEAN).mean() > 3)
    page.keyboard.press("Space")
    page.locator("#position").fill("0")
    shows(page, CLEAN)
    expect(page.locator("#place")).to_have_text(re.compile(r"^-\d\.\d\d s"))
    page.keyboard.press("2")
    shows(page, FRAME)
    scanner.on = False
    expect(page.locator("#no-signal")).to_contain_text("the feed has ended")
    expect(page.locator("#frozen")).to_be_visible()


def test_without_a_connection_no_view_is_offered_that_cannot_be_drawn(watch):
    page, live = watch()
    kill_all(live)
    expect(page.locator("#no-signal")).to_contain_text("connection lost")
    page.keyboard.press("2")
    expect(page.get_by_role("button", name="Original")).to_be_disabled()
    expect(page.locator("#views [aria-pressed=true]")).to_have_text("Filtered")


def test_a_tablet_gets_big_controls_its_own_words_and_a_pinch(watch):
    page, _ = watch(has_touch=True, is_mobile=True, viewport={"width": 800, "height": 1100})
    page.get_by_role("button", name="Freeze").tap()
    expect(page.locator("#frozen")).to_contain_text("tap Resume")
    assert all(each.bounding_box()["height"] >= 44 for each in page.locator("button:visible, select:visible").all())
    assert overflow_px(page) <= 0
    fitted, touch = page.locator("#canvas").bounding_box(), page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100)):
        fingers = [{"x": 400 + side * apart, "y": 550, "id": 1 + side} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    eventually(lambda: page.locator("#canvas").bounding_box()["width"] == pytest.approx(2 * fitted["width"], rel=0.02))


def test_the_page_raises_its_own_alarm_when_the_display_hangs(watch):
    page, live = watch()
    display = stage(live, "display")
    shows(page, CLEAN)
    live.suspend()  # or it would mend that
    display.suspend()
    expect(page.locator("#no-signal")).to_contain_text("s old")
    shows(page, CLEAN)
    display.resume()
    expect(page.locator("#banners p:visible:not(#frozen)")).to_have_count(0)


def test_the_mask_view_and_a_screen_without_tissue(watch, scanner):
    page, _ = watch()
    scanner.frame = np.pad(FRAME, ((0, 0), (100, 0)))
    page.keyboard.press("5")
    picture = eventually(lambda: (got := shown(page)).shape[1] == 260 and got[60, 200, 1] > got[60, 200, 0] and [got])[
        0
    ]
    assert (picture[:, 100:, 1] > picture[:, 100:, 0]).mean() > 0.97
    assert not picture[:, :100].any()
    scanner.frame = np.zeros_like(FRAME)
    expect(page.locator("#unfiltered")).to_contain_text("no tissue found")


def test_a_source_that_stands_still_is_marked(watch, scanner):
    page, _ = watch()
    expect(page.locator("#frozen")).to_contain_text("source unchanged")

    def has_moved():
        scanner.frame = np.roll(scanner.frame, 1, 0)  # again and again, or the mark would soon be back
        return page.locator("#frozen").is_hidden()

    eventually(has_moved)


def test_a_stepped_down_engine_is_named(watch):
    page, _ = watch("--fallback", "--budget-ms", 0.01)
    expect(page.locator("#unfiltered")).to_contain_text("no engine meets the budget")
    expect(page.locator("#right-tag")).to_have_text("Unfiltered · prssd is over budget")
    shows(page, FRAME)


def test_giving_up_frames_to_stay_filtered_is_said(watch):
    page, _ = watch()
    tag = page.evaluate("""async () => (await import("./screen.js")).describe({
        applied: "prssd",
        filterStatus: { engine: "prssd", chosen: "prssd", strength: 0.7, source_fps: 60, share_shown: 0.5 },
    })""")
    assert tag == "Filtered · prssd · 70% · 30 of 60 fps, to stay filtered"


def test_the_page_and_its_settings_outlive_the_display_and_the_worker(watch):
    page, live = watch()
    page.locator("#engine").select_option("prssd-fast")
    page.locator("#strength").fill("40")
    shows(page, chosen := Despeckler("prssd-fast", strength=0.4)(FRAME))
    with stage_down(live, "display"):
        expect(page.locator("#no-signal")).to_be_visible()
    expect(page.locator("#no-signal")).to_be_hidden()
    with stage_down(live, "worker"):
        expect(page.locator("#unfiltered")).to_contain_text("the worker is away")
    expect(page.locator("#right-tag")).to_have_text("Filtered · prssd-fast · 40%")
    shows(page, chosen)


def test_late_frames_are_shown_and_marked(watch):
    page, _ = watch("--budget-ms", 0.01)
    expect(page.locator("#late")).to_contain_text("budget 0.01 ms")
    shows(page, CLEAN)


def test_a_stalled_tab_skips_to_the_newest_frame(watch, scanner):
    page, _ = watch()
    page.evaluate("""() => {
        window.drawn = [];
        const put = CanvasRenderingContext2D.prototype.putImageData;
        CanvasRenderingContext2D.prototype.putImageData = function (image, ...rest) {
            drawn.push(image.data[0]);
            put.call(this, image, ...rest);
        };
    }""")
    threading.Timer(1.5, lambda: setattr(scanner, "frame", np.zeros_like(FRAME))).start()
    page.evaluate("() => { drawn.length = 0; for (const end = Date.now() + 3000; Date.now() < end; ); }")
    shows(page, np.zeros_like(FRAME))
    assert page.evaluate("drawn.indexOf(0)") <= 1  # the one frame that was on its way
    eventually(lambda: int(page.locator("#skipped").inner_text()) > 20)


def test_colour_and_twelve_bit_frames(watch, scanner):
    page, _ = watch("--engine", "none")
    scanner.frame = np.dstack([FRAME, FRAME // 2, FRAME // 4])[:51, :77]
    shows(page, scanner.frame)
    scanner.frame = FRAME.astype(np.uint16) * 16
    shows(page, FRAME)


def status(url, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", url.port)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def test_other_sites_and_names_are_refused(start, address):
    url = urlsplit(viewer_url(start("display", "--from", address(), "--port", 0, "--no-open")))
    assert status(url, "/") == status(url, "/live.js", Host=f"localhost:{url.port}") == 200
    assert status(url, "/", Host="rebound.example") == 403
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert status(url, "/frames", Origin=origin) == 403


def test_beyond_loopback_a_token_is_needed(start, address):
    display = start("display", "--from", address(), "--host", "0.0.0.0", "--port", 0, "--no-open")
    url = urlsplit(viewer_url(display))
    assert status(url, f"/?{url.query}") == 200
    assert status(url, "/") == status(url, "/frames") == status(url, "/?token=%C3%A9") == 403
