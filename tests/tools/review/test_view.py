"""`unspeckle view`, in a browser."""

import http.server
import os
import signal
import threading
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from pages import overflow_px, shows
from playwright.sync_api import expect
from pydicom import Dataset
from running import eventually, refusal, succeed
from samples import dicom, frames_of, save_video, speckled
from strips import strip_cine
from viewers import TABLET, cut_off, export, measure, place_on_page, serving, snapshot, tab_on

from unspeckle import Despeckler, b_mode

TALL = speckled(140, 160)
CINE = np.array([TALL[row : row + 96] for row in range(12)])
NESTED = "ward 7/2026-03-04 follow-up of the left lobe/1.2.840.113619.2.55.1001"
NAMES = ["<b>still.png", "a.npy", "cut.mp4", "regions.dcm", "spectrum.png", NESTED]


def filtered(*arguments, **options):
    return list(Despeckler(*arguments, **options).video(CINE))


def region(left, top, right, bottom, across_cm, down_cm, form=1):
    item = Dataset()
    item.RegionSpatialFormat = form
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right - 1, bottom - 1
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaX, item.PhysicalDeltaY = across_cm, down_cm
    return item


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    np.save(folder / "a.npy", CINE)
    cv2.imwrite(folder / "<b>still.png", TALL)
    (folder / "cut.mp4").write_bytes(save_video(folder / "cut.mp4", CINE).read_bytes()[:2000])
    cv2.imwrite(folder / "spectrum.png", strip_cine(0, "flow", "below")[0][0])
    (folder / "notes.txt").write_text("no scan")
    (folder / NESTED).parent.mkdir(parents=True)
    (folder / NESTED).write_bytes(cv2.imencode(".png", TALL)[1])
    regions = [region(0, 0, 80, 100, 0.1, 0.05), region(80, 0, 160, 100, 0.02, 0.02), region(0, 100, 160, 140, 1, 1, 2)]
    dicom([TALL], SequenceOfUltrasoundRegions=regions).save_as(folder / "regions.dcm", enforce_file_format=True)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving("view", folder) as process:
        yield process


@pytest.fixture
def view(server, browser):
    def view(name, **device):
        page = tabs.enter_context(tab_on(browser, server.url, **device))
        pick(page, name)
        return page

    with ExitStack() as tabs:
        yield view


def pick(page, name):
    page.locator("#files").select_option(label=name)
    expect(page.locator("#picture")).to_be_visible()


def test_each_frame_is_the_one_that_replay_writes(view, folder, tmp_path):
    succeed("replay", folder / "a.npy", "-o", tmp_path / "out.npy")
    page, written = view("a.npy"), np.load(tmp_path / "out.npy")
    page.locator("#position").fill("9")
    shows(page, written[9], within=0)
    expect(page.locator("#place")).to_have_text("Frame 10 of 12 · 0.300 s")
    page.keyboard.press("ArrowLeft")
    shows(page, written[8], within=0)
    page.locator("#strength").fill("100")
    page.locator("#beside").select_option("prssd-fast")
    shows(page, filtered(strength=1)[8], within=0)
    shows(page, filtered("prssd-fast", strength=1)[8], "other", within=0)
    expect(page.locator("#tags span")).to_have_text(["Filtered · prssd · 100%", "Filtered · prssd-fast · 100%"])
    page.locator("#engine").select_option("none")
    expect(page.locator("#unfiltered")).to_have_text("UNFILTERED on the left: no despeckling")
    expect(page.locator("#loading")).to_be_hidden()


def test_playing_skips_no_frame_and_a_slow_seek_shows_its_progress(view):
    page = view("a.npy")
    slow = {"offline": False, "latency": 80, "downloadThroughput": -1, "uploadThroughput": -1}  # over two frames' time
    tools = page.context.new_cdp_session(page)
    tools.send("Network.enable")
    tools.send("Network.emulateNetworkConditions", slow)
    page.evaluate("""() => {
        window.seen = [];
        for (const it of [place, seeking.lastElementChild]) {
            new MutationObserver(() => seen.push(it.textContent)).observe(it, { childList: true });
        }
    }""")
    page.keyboard.press("Space")
    expect(page.locator("#place")).to_contain_text("Frame 12 of 12")
    played = [int(text.split()[1]) for text in page.evaluate("seen") if text.startswith("Frame")]
    assert played == list(range(2, 13))
    answers = [lambda route: route.continue_(), lambda route: route.fulfill(status=202, json={"done": 4})]
    page.route("**/frame?*", lambda route: (answers.pop() if len(answers) > 1 else answers[0])(route))
    page.locator("#strength").fill("50")
    expect(page.locator("#right-tag")).to_contain_text("50%")
    assert "prssd is at frame 5, on its way to 12" in page.evaluate("seen")


def test_a_drag_of_the_strength_asks_for_its_first_and_last_place_only(view):
    page, asked = view("a.npy"), []
    page.on("request", lambda request: asked.append(request.url))
    page.evaluate("""async () => {
        for (let value = 1; value <= 40; value++) {
            strength.value = value;
            strength.dispatchEvent(new Event("input"));
            await null;
        }
    }""")
    shows(page, filtered(strength=0.4)[0], within=0)
    assert {url.rpartition("=")[2] for url in asked} == {"0.01", "0.4"}


def test_files_are_named_whole_and_each_has_its_own_count(view):
    page = view(NESTED)
    expect(page.locator("#files option")).to_have_text(NAMES)
    expect(page.locator("#name")).to_have_text(NESTED)
    expect(page.locator("#place")).to_have_text("A still")
    assert page.locator("#files option").last.evaluate("it => it.scrollWidth <= it.clientWidth")
    shows(page, Despeckler()(TALL), within=0)
    page.evaluate("() => { files.value = 1; files.onchange({ target: files }); forward.onclick(); forward.onclick(); }")
    expect(page.locator("#place")).to_contain_text("Frame 3 of 12")
    page.keyboard.press("PageDown")
    expect(page.locator("#trouble")).to_contain_text("damaged")
    for key in "2.":
        page.keyboard.press(key)
    expect(page.locator("#trouble")).to_contain_text("damaged")
    for hidden in ("#picture", "#timeline"):
        expect(page.locator(hidden)).to_be_hidden()
    expect(page.locator("#export")).to_be_disabled()


def test_the_arrows_change_the_strength_after_a_list_was_used(view):
    page = view("a.npy")
    for name in ("files", "engine", "beside"):
        page.locator(f"#{name}").focus()
        page.keyboard.press("ArrowUp")
    expect(page.locator("#tags span")).to_have_text(["", "Filtered · prssd · 85%"])
    expect(page.locator("#name")).to_have_text("a.npy")


def test_what_is_saved_is_named_by_its_clip_frames_view_and_strength(view, tmp_path):
    page = view("a.npy")
    saved = export(page, tmp_path, first=4, last=7)
    assert saved.name == "a-frames-4-7-prssd-70pct.npy"
    assert np.array_equal(frames_of(saved), filtered()[3:7])
    assert snapshot(page)[0] == "a-frame-1-prssd-70pct.png"

    page.locator("#engine").select_option("none")
    page.locator("#beside").select_option("prssd")
    expect(page.locator("#other")).to_be_visible()
    name, _, description = snapshot(page)
    assert name == "a-frame-1-unfiltered-beside-prssd-70pct.png"
    assert Despeckler().provenance in description
    saved = export(page, tmp_path, kind=".png")
    assert saved.name == "a-frame-1-original-beside-unfiltered-beside-prssd-70pct.png"
    assert np.array_equal(frames_of(saved)[0][:96], np.hstack([CINE[0], CINE[0], filtered()[0]]))
    expect(page.locator("#export-summary")).to_contain_text("the original, unfiltered, and filtered by prssd at 70%")

    page.locator("#beside").select_option("")
    page.locator("#engine").select_option("prssd")
    page.locator("#strength").fill("0")
    pick(page, NESTED)
    assert export(page, tmp_path).name == f"{NESTED.replace('/', '_')}-unfiltered.png"


def test_zoom_and_pan_hold_for_both_panes_and_through_a_reload(view):
    def boxes():
        return [page.locator(each).evaluate("it => it.style.cssText") for each in ("#canvas", "#other")]

    page = view("a.npy")
    page.locator("#beside").select_option("prssd-fast")
    expect(page.locator("#other")).to_be_visible()
    page.keyboard.press("z")
    assert page.locator("#canvas").bounding_box()["width"] == 160
    page.keyboard.press("-")
    expect(page.locator("#zoom")).to_have_text("0.8×")
    page.locator("#picture").hover()
    page.mouse.wheel(0, -1200)
    page.wait_for_function("() => canvas.offsetWidth > 1000")
    before = page.locator("#canvas").bounding_box()["x"]
    page.keyboard.press("Shift+ArrowRight")
    assert page.locator("#canvas").bounding_box()["x"] == pytest.approx(before - 60, abs=1)
    page.keyboard.press("5")
    page.keyboard.press(".")
    expect(page.locator("#place")).to_contain_text("Frame 2 ")
    first, second = boxes()
    assert first == second
    page.reload()
    expect(page.locator("#place")).to_contain_text("Frame 2 ")
    expect(page.locator("#views [aria-pressed=true]")).to_have_text("Mask")
    eventually(lambda: boxes() == [first, second])
    page.get_by_role("button", name="Fit").click()
    assert page.locator("#canvas").bounding_box() == pytest.approx(page.locator("#picture").bounding_box(), abs=0.1)
    page.set_viewport_size({"width": 390, "height": 800})
    assert overflow_px(page) <= 0


def test_a_zoomed_snapshot_is_the_part_that_is_on_screen(view):
    page = view("a.npy")
    page.keyboard.press("z")
    page.locator("#picture").hover()
    page.mouse.wheel(0, -5000)
    expect(page.locator("#zoom")).to_have_text("16×")
    for key in ("Shift+ArrowLeft", "Shift+ArrowUp") * 15:
        page.keyboard.press(key)
    name, saved, _ = snapshot(page)
    pane = page.locator("#picture").bounding_box()
    assert saved.shape[:2] == pytest.approx((pane["height"], pane["width"]), abs=1)
    assert np.array_equal(saved[..., 0], filtered()[0].repeat(16, 0).repeat(16, 1)[: len(saved), : saved.shape[1]])
    assert name == "a-frame-1-prssd-70pct-zoom-16x.png"


def is_yellow(pixels):
    return pixels[..., 0].astype(int) - pixels[..., 2] > 60


def test_calipers_go_by_each_region_s_own_pixels_and_refuse_the_rest(view):
    page = view("regions.dcm")
    assert float(measure(page, (10, 10), (40, 90)).removesuffix(" mm")) == pytest.approx(50, abs=0.4)
    page.keyboard.press("Escape")
    assert "strip" in measure(page, (30, 120))
    assert "different regions" in measure(page, (100, 20), (60, 20))
    assert float(measure(page, (130, 60)).removesuffix(" mm")) == pytest.approx(10, abs=0.1)

    page.mouse.move(*place_on_page(page, 130, 60))
    page.mouse.down()
    for point in ((100, 80), (100, 120)):  # the second is on the strip
        page.mouse.move(*place_on_page(page, *point))
    page.mouse.up()
    _, saved, description = snapshot(page)
    assert float(description.split("caliper ")[1].split()[0]) == pytest.approx(12, abs=0.1)
    assert is_yellow(saved[19:22, 99:102]).any()
    assert not is_yellow(saved[:, :60]).any()
    pick(page, "a.npy")
    expect(page.locator("#distances")).to_have_text("Click two points to measure")


def test_calipers_refuse_a_strip_that_no_file_declares(view):
    page = view("spectrum.png")
    _, tissue, strip = strip_cine(0, "flow", "below")
    in_tissue, on_strip = (np.argwhere(each).mean(0)[::-1].tolist() for each in (tissue, strip))
    assert "strip" in measure(page, in_tissue, on_strip)
    assert measure(page, (in_tissue[0] + 30, in_tissue[1])).endswith("px (the pixel size is not known)")


def test_calipers_follow_the_zoom_and_show_on_both_sides(view):
    page = view("a.npy")
    page.keyboard.press("3")
    length, unit = measure(page, (70, 40), (90, 55)).split(maxsplit=1)
    assert (float(length), unit) == (pytest.approx(25, abs=0.4), "px (the pixel size is not known)")
    page.locator("#beside").select_option("none")
    expect(page.locator("#other")).to_be_visible()
    for key in ("+", "+", "+", "Shift+ArrowRight"):
        page.keyboard.press(key)
    screen = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    for canvas in ("canvas", "other"):
        for point in ((70, 40), (90, 55)):
            x, y = map(round, place_on_page(page, *point, canvas))
            assert is_yellow(screen[y - 2 : y + 3, x - 2 : x + 3]).sum() > 5


def test_an_upright_tablet_has_whole_labels_big_rows_and_calipers(view):
    page = view(NESTED, **TABLET)
    page.locator("#engine").select_option("none")
    page.locator("#beside").select_option("prssd-fast")
    page.get_by_role("button", name="Residual").tap()
    expect(page.locator("#other")).to_be_visible()
    length = measure(page, (20, 20), (120, 20), press=page.touchscreen.tap).split()[0]
    assert float(length) == pytest.approx(100, abs=1)
    assert not cut_off(page)
    assert overflow_px(page) <= 0
    assert all(each.bounding_box()["height"] >= 44 for each in page.locator("#files option, button:visible").all())
    page.locator("#files").select_option(label="cut.mp4")
    expect(page.locator("#trouble")).to_be_visible()
    assert not cut_off(page)


def test_another_site_s_page_gets_no_scan(server, browser):
    class OtherSite(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f"<img src='{server.url}export?file=0'><a href='{server.url}'>Viewer</a>".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site, closing(browser.new_page()) as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        for host in ("localhost", "127.0.0.1"):  # another site, and only another port
            page.goto(f"http://{host}:{site.server_port}/")
            assert page.locator("img").evaluate("it => it.complete && it.naturalWidth") == 0
        page.get_by_role("link").click()
        expect(page.locator("#picture")).to_be_visible()
        site.shutdown()


def test_an_export_leaves_nothing_behind_and_a_tab_reloads_for_another_folder(browser, tmp_path):
    def start_export():
        page.get_by_role("button", name="Export").click()
        page.fill("#last", "20000")
        page.get_by_role("button", name="Save", exact=True).click()
        eventually(lambda: page.wait_for_timeout(20) or any(path.stat().st_size for path in temporary.glob("*/export")))

    def is_tidy():
        return not list(temporary.glob("unspeckle-*"))

    (temporary := tmp_path / "temporary").mkdir()
    options = {"env": os.environ | {"TMPDIR": str(temporary)}, "preexec_fn": lambda: signal.signal(1, signal.SIG_DFL)}
    for name, offset in (("first", 0), ("second", 40)):
        np.save(tmp_path / f"{name}.npy", np.tile(CINE[:2, offset : offset + 40, :40], (10_000, 1, 1)))
    with (
        serving("view", tmp_path / "first.npy", "--region=all", **options) as first,
        tab_on(browser, first.url) as page,
    ):
        start_export()
        page.keyboard.press("Escape")
        eventually(is_tidy, patience_s=20)  # far less than the export would take
        start_export()
        first.send_signal(signal.SIGHUP)
        assert first.wait(30) == 0
        assert is_tidy()
        expect(page.locator("#export-status")).to_contain_text("connection is lost")
        page.keyboard.press("Escape")

        with serving(
            "view", tmp_path / "second.npy", "--region=all", port=urlsplit(first.url).port, **options
        ) as second:
            page.keyboard.press(".")
            expect(page.locator("#name")).to_have_text("second.npy")
            start_export()
            second.kill()
            eventually(is_tidy)


def test_refusals(tmp_path):
    assert "no scans" in refusal("view", tmp_path)
    assert "does not exist" in refusal("view", tmp_path / "a.mp4")


def test_an_envelope_is_reviewed_as_b_mode_if_the_user_says_so(browser, tmp_path):
    np.save(tmp_path / "a.npy", envelope := np.random.default_rng(0).rayleigh(0.1, (96, 128)).astype(np.float32))
    with (
        serving("view", tmp_path / "a.npy", "--echoes", "--engine=none") as process,
        tab_on(browser, process.url) as page,
    ):
        shows(page, b_mode(envelope))
