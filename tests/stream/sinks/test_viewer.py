import asyncio
import csv
import http.client
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import cv2
import numpy as np
import psutil
import pytest
from pages import overflow_px, shown, shows
from PIL import Image
from playwright.sync_api import expect
from running import eventually, kill_all, read_stats, viewer_url
from samples import difference, frames_of, speckled
from viewers import TABLET, Scanner, cut_off, export, measure, serving, snapshot, tab_on
from watching import stage, stage_down

from unspeckle import Despeckler

FRAME = speckled(120, 160)
CLEAN = Despeckler()(FRAME)


LIVE = ("--no-fallback", "--budget-ms", 400)


@pytest.fixture
def scanner(address):
    with closing(Scanner(address(), FRAME)) as scanner:
        yield scanner


@pytest.fixture
def watch(browser, scanner):
    """Starts a run of its own, for a test that changes or ends it."""

    def watch(*arguments):
        live = stack.enter_context(serving("live", scanner.publisher.address, *LIVE, *arguments))
        return stack.enter_context(tab_on(browser, live.url)), live

    with ExitStack() as stack:
        yield watch


@pytest.fixture(scope="module")
def shared_run():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        closing(Scanner(f"ipc://{folder}/link", None)) as scanner,
        serving("live", scanner.publisher.address, *LIVE) as live,
    ):
        yield scanner, live


@pytest.fixture
def source(shared_run):
    """The scanner of the shared run, which idles between tests."""
    scanner, _ = shared_run
    scanner.frame, scanner.pixel_mm, scanner.time_s = FRAME, None, None
    yield scanner
    scanner.frame = None


@pytest.fixture
def page(browser, shared_run, source):
    with tab_on(browser, shared_run[1].url) as page:
        shows(page, CLEAN)
        yield page


def test_the_four_views(page):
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


def test_freeze_holds_one_frame_for_every_view_and_for_a_snapshot(page, source):
    shows(page, CLEAN, within=0)
    page.keyboard.press("Space")
    source.frame = np.zeros_like(FRAME)
    expect(page.locator("#frozen")).to_contain_text(re.compile(r"\d\.\d s old · Space"))
    with page.expect_download() as download:
        page.keyboard.press("s")
    assert np.array_equal(cv2.imread(download.value.path(), cv2.IMREAD_GRAYSCALE), CLEAN)
    page.keyboard.press("2")
    shows(page, FRAME)
    page.keyboard.press("Space")
    shows(page, source.frame)
    expect(page.locator("#frozen")).not_to_contain_text("Space")


def test_the_scanner_s_time_is_that_of_the_frame_on_screen(page, source):
    expect(page.locator("#scanner-time")).to_be_hidden()
    source.time_s = 1011.375
    expect(page.get_by_text("Scanner time 1011.375 s")).to_be_visible()
    page.keyboard.press("Space")
    source.time_s = 0
    expect(page.locator("#place")).to_contain_text("frame")
    expect(page.get_by_text("Scanner time 1011.375 s")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.get_by_text("Scanner time 0.000 s")).to_be_visible()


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


def test_a_split_has_labels_keys_and_a_snapshot_that_says_what_it_is(page):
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
    page, _ = watch("--budget-ms", 60_000)
    shows(page, CLEAN)
    # The last seconds end with the newest frame. As the feed stands still after this one, they outlast a slow test.
    scanner.frame, scanner.repeats = FRAME[::-1], False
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
    expect(page.locator("#strength")).to_be_disabled()
    page.keyboard.press("1")
    page.locator("#position").press("End")  # of the frames that the page itself holds
    expect(page.locator("#place")).to_contain_text("0.00 s")
    assert difference(shown(page)[..., 0], CLEAN).mean() > 3


def test_a_frozen_feed_is_retuned_and_exported_while_the_live_one_goes_on(watch, scanner, tmp_path):
    page, live = watch("--region=32,0,128,120", "--to=browser", "--to", tmp_path / "live.mkv")
    for shift in range(1, 4):
        scanner.frame = last = np.roll(FRAME, shift, 0)
        eventually(lambda: np.array_equal(shown(page)[:, :30, 0], scanner.frame[:, :30]))
    page.wait_for_function("() => tags.textContent.startsWith('Filtered') && !freeze.click()")
    expect(page.locator("#place")).to_contain_text("0.00 s")
    count, seen = int(page.locator("#position").get_attribute("max")) + 1, shown(page)[..., 0]
    scanner.frame = FRAME

    page.locator("#engine").select_option("none")
    (retuning,) = eventually(lambda: [each for each in stage(live, "display").children() if each.nice() > live.nice()])
    with suppress(psutil.AccessDenied, OSError):  # or it would wait for the other tests
        retuning.nice(live.nice())
        Path(f"/proc/{retuning.pid}/autogroup").write_text("0")
    originals = frames_of(export(page, tmp_path, first=1))
    assert len(originals) == count
    assert np.array_equal(originals[-1], last)

    page.locator("#engine").select_option("prssd")
    saved = export(page, tmp_path, kind=".png")
    assert re.fullmatch(rf"live-\d{{8}}-\d{{6}}-frame-{count}-prssd-70pct.png", saved.name)
    assert np.array_equal(frames_of(saved), [seen])

    page.locator("#strength").fill("100")
    page.locator("#beside").select_option("prssd-fast")
    for engine, canvas in (("prssd", "canvas"), ("prssd-fast", "other")):
        *_, expected = Despeckler(engine, strength=1, threads=1, region=(32, 0, 128, 120)).video(originals)
        shows(page, expected, canvas)
    page.keyboard.press("Space")
    expect(page.locator("#tags span")).to_have_text(["", "Filtered · prssd · 70%"])
    expect(page.locator("#strength")).to_have_value("70")
    expect(page.locator("#beside")).to_be_disabled()

    scanner.on = False
    assert (live.wait(30), live.stderr.read()) == (0, "")
    eventually(lambda: not retuning.is_running() or retuning.status() == psutil.STATUS_ZOMBIE)
    with (tmp_path / "live.mkv.frames.csv").open() as table:
        assert {(row["engine"], row["strength"]) for row in csv.DictReader(table)} <= {("prssd", "0.7"), ("none", "0")}


def test_a_frozen_page_steps_through_originals_measures_and_tells_of_a_stall(page, source):
    source.pixel_mm = (0.2, 0.1)
    eventually(lambda: (box := page.locator("#picture").bounding_box())["width"] > 2 * box["height"])
    page.keyboard.press("Space")
    page.keyboard.press("2")
    shows(page, FRAME, within=0)
    page.evaluate("""() => {
        window.views = new Set();
        const it = document.getElementById("screen");
        new MutationObserver(() => views.add(it.dataset.view)).observe(it, { attributeFilter: ["data-view"] });
    }""")
    last = page.locator("#place").inner_text()
    page.keyboard.press(",")
    expect(page.locator("#place")).not_to_have_text(last)
    assert page.evaluate("[...views]") == ["original"]
    page.keyboard.press(".")
    expect(page.locator("#place")).to_have_text(last)
    assert float(measure(page, (20, 20), (60, 80)).removesuffix(" mm")) == pytest.approx(10, abs=0.1)

    expect(page.locator("#frozen")).to_contain_text(re.compile(r"([2-9]|\d\d)\.\d s old"))
    expect(page.locator("#no-signal")).to_be_hidden()
    source.frame = None
    expect(page.locator("#no-signal")).to_contain_text("no new frame")
    expect(page.locator("#frozen")).to_be_visible()
    source.frame = FRAME
    expect(page.locator("#no-signal")).to_be_hidden()


def test_tabs_in_the_background_hold_no_connection_and_come_back_whole(watch, scanner):
    def set_hidden(tab, is_hidden):
        tab.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    page, _ = watch("--engine", "none")  # so that every pixel is known, whatever the masks take for tissue
    shows(page, FRAME, within=0)
    set_hidden(page, True)
    scanner.frame = np.pad(np.full((40, 40), 99, np.uint8), ((0, 80), (0, 120)))
    for _ in range(6):  # as many connections as a browser makes to one server
        tab = page.context.new_page()
        tab.goto(page.url)
        expect(tab.locator("#picture")).to_be_visible()
        set_hidden(tab, True)
    set_hidden(page, False)
    shows(page, scanner.frame, within=0)


def test_a_tab_that_comes_back_gets_the_frame_that_it_lost_though_no_other_follows(page, shared_run, source):
    async def come_back():
        async with (
            aiohttp.ClientSession(shared_run[1].url, timeout=aiohttp.ClientTimeout(sock_read=20)) as session,
            session.ws_connect("/frames?tab=returning") as socket,
        ):
            responses = []  # the earlier ones stay open, as they seem to a display that has not yet heard of their end
            for _ in range(3):
                responses.append(await session.get("/pixels?tab=returning"))
                await socket.send_json({"type": "next", "original": False})
                await responses[-1].content.readuntil(b'"followsLast":false')

    source.frame = None
    expect(page.locator("#no-signal")).to_be_visible()
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        pool.submit(asyncio.run, come_back()).result()


def test_without_a_connection_no_view_is_offered_that_cannot_be_drawn(watch):
    page, live = watch()
    kill_all(live)
    expect(page.locator("#no-signal")).to_contain_text("connection lost")
    page.keyboard.press("2")
    expect(page.get_by_role("button", name="Original")).to_be_disabled()
    expect(page.locator("#views [aria-pressed=true]")).to_have_text("Filtered")


def test_a_tablet_gets_big_controls_its_own_words_and_a_pinch(browser, shared_run, source):
    with tab_on(browser, shared_run[1].url, **TABLET) as page:
        page.get_by_role("button", name="Freeze").tap()
        expect(page.locator("#frozen")).to_contain_text("tap Resume")
        assert all(each.bounding_box()["height"] >= 44 for each in page.locator("button:visible, select:visible").all())
        assert overflow_px(page) <= 0
        source.frame = None
        page.get_by_role("button", name="Original").tap()
        expect(page.locator("#banners p:visible")).to_have_count(3)
        assert not cut_off(page)
        fitted, touch = page.locator("#canvas").bounding_box(), page.context.new_cdp_session(page)
        for kind, apart in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100)):
            fingers = [{"x": 400 + side * apart, "y": 550, "id": 1 + side} for side in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        eventually(
            lambda: page.locator("#canvas").bounding_box()["width"] == pytest.approx(2 * fitted["width"], rel=0.02)
        )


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


def test_the_mask_view_and_a_screen_without_tissue(page, source):
    source.frame = np.pad(FRAME, ((0, 0), (100, 0)))
    page.keyboard.press("5")
    picture = eventually(lambda: (got := shown(page)).shape[1] == 260 and got[60, 200, 1] > got[60, 200, 0] and [got])[
        0
    ]
    assert (picture[:, 100:, 1] > picture[:, 100:, 0]).mean() > 0.97
    assert not picture[:, :100].any()
    source.frame = np.zeros_like(FRAME)
    expect(page.locator("#unfiltered")).to_contain_text("no tissue found")


def test_a_source_that_stands_still_is_marked(page, source):
    expect(page.locator("#frozen")).to_contain_text("source unchanged")

    def has_moved():
        source.frame = np.roll(source.frame, 1, 0)  # again and again, or the mark would soon be back
        return page.locator("#frozen").is_hidden()

    eventually(has_moved)


def test_a_stepped_down_engine_is_named(watch):
    page, _ = watch("--fallback", "--budget-ms", 0.01)
    expect(page.locator("#unfiltered")).to_contain_text("no engine meets the budget")
    expect(page.locator("#right-tag")).to_have_text("Unfiltered · prssd is over budget")
    shows(page, FRAME)
    name, _, description = snapshot(page)
    assert name.endswith("-unfiltered.png")
    assert description.endswith(Despeckler("none").provenance)


def test_giving_up_frames_to_stay_filtered_is_said(page):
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


def test_a_stalled_tab_skips_to_the_newest_frame(browser, shared_run, page, source):
    page.evaluate("""() => {
        window.drawn = [];
        const put = CanvasRenderingContext2D.prototype.putImageData;
        CanvasRenderingContext2D.prototype.putImageData = function (image, ...rest) {
            drawn.push(image.data[0]);
            put.call(this, image, ...rest);
        };
    }""")
    # A dialog stalls its tab until it is answered. Meanwhile another tab tells which frames the display has had.
    with page.expect_event("dialog") as stall:
        page.evaluate("setTimeout(() => { drawn.length = 0; alert(); })")
    with tab_on(browser, shared_run[1].url) as other:
        for grey in range(23, -1, -1):
            source.frame = np.full_like(FRAME, grey)
            other.wait_for_function(
                "grey => canvas.getContext('2d').getImageData(0, 0, 1, 1).data[0] == grey", arg=grey
            )
    stall.value.accept()
    shows(page, source.frame, within=0)
    assert page.evaluate("drawn.indexOf(0)") in (0, 1)  # after the one frame that was on its way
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
    for path in ("/", "/live.js", "/frames", "/pixels", "/shown?file=0", "/frame?file=0", "/export?file=0"):
        for site in ("cross-site", "same-site"):
            assert status(url, path, **{"Sec-Fetch-Site": site, "Sec-Fetch-Dest": "image"}) == 403


def test_beyond_loopback_a_token_is_needed(start, address):
    display = start("display", "--from", address(), "--host", "0.0.0.0", "--port", 0, "--no-open")
    url = urlsplit(viewer_url(display))
    assert status(url, f"/?{url.query}") == 200
    assert status(url, "/") == status(url, "/frames") == status(url, "/?token=%C3%A9") == 403
