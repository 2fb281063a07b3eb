"""`unspeckle evaluate`, from its files to its reports."""

import csv
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from pages import read_report
from recipes import save_scans
from running import refusal, succeed
from samples import speckled
from scanners import save_scanner_file

from unspeckle import __version__
from unspeckle.calibration.evaluation.archive import Place
from unspeckle.calibration.evaluation.record import Outcome, Part, SuiteScores
from unspeckle.calibration.evaluation.scoring import Score
from unspeckle.calibration.evaluation.survey import Survey
from unspeckle.tools.reports import verdict as verdicts
from unspeckle.tools.reports.pages import scanner_use
from unspeckle.tools.reports.spreadsheet import as_text

# All that an evaluation.json of 0.1.0 or 0.2.0 may hold.
RELEASED = {
    "format_version": 1,
    "threads": 1,
    "suites": [
        {
            "name": "real scans",
            "cases": 1,
            "scores": [{"method": "input", "latency_ms": 0.01, "figures": {"enl": {"mean": 9, "sd": 1, "count": 4}}}],
        }
    ],
    "lesions": {"input": {"cysts": 25, "erased": 0, "invented": 70, "halo_levels": 0.1}},
}


def stored(folder):
    return json.loads((folder / "evaluation.json").read_text())


def table(folder):
    with (folder / "evaluation.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_defines_just_its_columns(page):
    terms, meanings = (page.locator(f"#columns + dl {tag}").all_text_contents() for tag in ("dt", "dd"))
    assert sorted(terms) == sorted(set(page.locator("th[title]").all_text_contents()))
    assert all(meaning.strip().endswith("is better.") for meaning in meanings)


def test_the_report_on_phantoms(tmp_path, browser):
    engine = tmp_path / "<b>mine.json"
    engine.write_text('{"kind": "mlnlm-local"}')
    engines = ("--engine", engine, "--engine", "prssd-fast", "--engine", "prssd")
    succeed("evaluate", "-o", tmp_path, "--cases", 1, *engines, "--strength", 1)
    result = stored(tmp_path)
    given, *methods = result["suites"][1]["scores"]
    assert len(methods) == 10 == len(result["lesions"]) - 1
    for score in methods:
        assert score["figures"]["psnr_db"]["mean"] > given["figures"]["psnr_db"]["mean"]
        assert score["matched_blur"].keys() >= score["figures"].keys() > {"gcnr", "edge_width_px", "cyst_kept"}
    without_wires = [score["method"] for score in methods if "point_width_px" not in score["figures"]]
    assert all(name.startswith("median") for name in without_wires)  # a wide one leaves none to measure
    assert methods[2]["detail_over_blur"] > 0.1
    assert len(table(tmp_path)) == 3 * 11
    with closing(browser.new_page()) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "evaluation.html").as_uri())
        assert page.locator("svg circle").count() == 30
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth == 320).length") == 66
        assert page.get_by_text("<b>mine.json").count()
        assert all(url.startswith(("file:", "data:")) for url in requests)
        assert page.locator(".measure").first.inner_text().startswith("PSNR dB: Peak signal")
        assert not page.locator(".blanks").count()
        assert_defines_just_its_columns(page)
    verdict, about = read_report(browser, tmp_path / "evaluation.html")
    ranked = sorted(methods[:3], key=lambda score: -score["figures"]["psnr_db"]["mean"])
    best, second = (
        f"{each['method']}, with {each['figures']['psnr_db']['mean']:.1f} dB in {each['latency_ms']:.1f} ms"
        for each in ranked[:2]
    )
    assert ranked[0] is not methods[0]
    assert f"On test object, ranked by PSNR, the best engine is {best}, and the next is {second}." in verdict
    assert f"{ranked[0]['method']} leaves {ranked[0]['figures']['speckle_left']['mean']:.0%} of the speckle" in verdict
    assert "Engines ran at strength 1." in verdict
    assert (about["Version"], about["Scanner file"]) == (f"unspeckle {__version__}", "none")
    assert "strength 1" in about["prssd"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Stills and a small cine with their masks, evaluated beside our own replay of them and a copy that erases."""
    root = tmp_path_factory.mktemp("study")
    scans, masks = root / "scans", root / "scans/masks"
    masks.mkdir(parents=True)
    cyst = cv2.circle(np.zeros((160, 160), np.float32), (120, 120), 16, 1, -1)
    for seed, name in enumerate(("=1+1-doe", "b-doe", "d-doe")):
        cv2.imwrite(scans / f"{name}.png", np.uint8(speckled(160, 160, seed) * (1 - 0.7 * cyst)))
    cv2.imwrite(scans / "c-doe.png", np.tile(np.arange(160, dtype=np.uint8), (160, 1)))
    np.save(scans / "e-doe.npy", [speckled(160, 160, seed) for seed in range(5, 8)])
    (scans / "f-doe.txt").write_text("notes")
    succeed("replay", scans, "-o", root / "ours")
    shutil.copytree(scans, root / "erasing")
    cv2.imwrite(root / "erasing/b-doe.png", speckled(160, 160, 1))
    for name in ("=1+1-doe", "b-doe", "misspelt"):
        cv2.imwrite(masks / f"{name}.png", np.uint8(cyst))
    peers = ("--peer", "srad", "--peer", root / "ours", "--peer", root / "erasing")
    scanner = save_scanner_file(root, width=640, height=480)
    printed = succeed("evaluate", scans, "-o", root, "--labels", masks, *peers, "--scanner", scanner)
    return root, printed


def test_the_report_accounts_for_each_file_without_naming_it(study, browser):
    root, printed = study
    _, about = read_report(browser, root / "evaluation.html")
    assert about["Gave figures"] == "files 1–2, 4–5"
    assert (about["Left out: no speckled tissue"], about["Left out: no picture in it"]) == ("file 3", "file 6")
    assert f"3. {root / 'scans/c-doe.png'}: no speckled tissue" in printed
    assert "-doe" not in (root / "evaluation.html").read_text() + (root / "evaluation.json").read_text()


def test_the_verdict_gives_both_strengths_and_what_became_of_the_scanner_file(study, browser):
    root, printed = study
    verdict, about = read_report(browser, root / "evaluation.html")
    _, usual, full, srad, *_ = (each["figures"]["speckle_left"]["mean"] for each in stored(root)["suites"][0]["scores"])
    assert full < usual == pytest.approx(srad, abs=0.02)
    for said in (verdict, printed):
        assert re.search("Warning: The scanner file was applied to 0 of 7 images,.* as it was made for 640×480", said)
        assert f"prssd at 0.7 leaves {usual:.0%} of the speckle" in said
        assert f"prssd at 1 leaves {full:.0%} of the speckle" in said
        assert "In 2 outlines, prssd at 0.7 at worst changes a mean grey by" in said
        assert "\nWarning: 3 of the 5 files have no mask, or a black one. 1 mask(s) are named like no scan." in said
        assert "In 1 cine," in said
    assert about["Scanner file"].startswith("scanner.json: applied to 0 of 7")
    assert printed.count("The scanner file is not applied") == printed.count("prssd runs on") == 1


def test_the_table_has_a_row_for_each_image_and_method(study):
    rows = table(study[0])
    assert [sum(row["set"] == name for row in rows) for name in ("real scans", "findings", "cines")] == [42, 12, 6]
    assert {row["file"] for row in rows if row["set"] == "findings"} == {"'=1+1-doe.png", "b-doe.png"}
    assert [row["frame"] for row in rows if row["file"] == "e-doe.npy"][:3] == ["0", "1", "2"]


def test_a_folder_of_our_own_results_scores_as_our_engine_does(study):
    rows = [row for row in table(study[0]) if row["set"] != "real scans" or row["frame"] == "0"]
    engine, folder = ([row for row in rows if row["method"] == name] for name in ("prssd at 0.7", "ours (folder 1)"))
    compared = set()
    for one, other in zip(engine, folder, strict=True):
        figures = {name for name in list(other)[8:] if other[name]}
        assert {name: one[name] for name in figures} == {name: other[name] for name in figures}
        compared |= figures
    assert compared > {"speckle_left", "boiling_left", "contrast_kept", "border_shift_px"}
    assert not compared & {"cyst_kept", "lag_frames", "latency_ms"}


def test_an_erased_finding_shows_and_the_worst_are_pictured(study, browser):
    rows = [row for row in table(study[0]) if row["set"] == "findings"]
    kept = [float(row["contrast_kept"]) for row in rows if row["method"].startswith("erasing")]
    assert kept == pytest.approx([1, 0], abs=0.1)
    worst = max((row for row in rows if row["role"] == "engine"), key=lambda row: 1 - float(row["contrast_kept"]))
    with closing(browser.new_page()) as page:
        page.goto((study[0] / "evaluation.html").as_uri())
        caption = page.locator(f"h3.worst:text('file {worst['image']}, outline 1') + p").inner_text()
        assert f"Contrast kept: {float(worst['contrast_kept']):.2f} with {worst['method']}." in caption
        assert page.locator("img[alt=outline]").count() == page.locator("h3.worst").count()
        warnings = page.locator("#verdict.caution p.caution").all_inner_texts()
        assert any("named like no scan" in warning for warning in warnings)
        assert "PSNR" not in page.locator("#columns + dl").inner_text()
        assert_defines_just_its_columns(page)


def test_a_contrast_that_grows_hides_none_that_fades():
    scan = np.full((96, 160), 120, np.uint8)
    outlines = [cv2.circle(np.zeros_like(scan), (across, 48), 12, 1, -1) > 0 for across in (40, 120)]
    result = scan.copy()
    for outline, grey in zip(outlines, (80, 108), strict=True):
        scan[outline], result[outline] = 100, grey
    survey = Survey(["ours"])
    survey.add(Place(Path("scan.png"), 0), np.ones(scan.shape, bool), outlines, {"input": scan, "ours": result})
    pictured = next(case for case in survey.worst if case.figure == "contrast_kept")
    assert (pictured.place.outline, pictured.value) == (2, pytest.approx(0.6))

    summary = SuiteScores("scans", 2, [Score("input", 0, {}), Score("ours", 1, {}, role="engine", strength=0.7)])
    *_, said = verdicts.verdict(Outcome([Part(summary, {})], findings=Part(summary, survey.rows)))
    assert re.fullmatch(r"In 2 outlines, ours at worst .* keeps 60% of a contrast.* raises a contrast to 200%\.", said)


def test_no_reason_is_passed_off_as_that_of_most_images():
    assert scanner_use({"a": 3, "b": 2, "c": 2}, 7, "images") == "applied to 0 of 7 images, for instance as a"


def test_a_clip_too_small_for_even_tissue_gets_its_other_figures(tmp_path):
    np.save(tmp_path / "clip.npy", [speckled(56, 60, seed) for seed in range(4)])
    scanner = save_scanner_file(tmp_path, width=60, height=56)
    options = ("--peer", "gaussian", "--engine", "prssd-fast", "--engine", "prssd", "--scanner", scanner)
    printed = succeed("evaluate", tmp_path / "clip.npy", "-o", tmp_path, *options, "--strength", 0.7)
    result = stored(tmp_path)
    _, ours, _, blur = result["suites"][0]["scores"]
    assert ours["figures"]["texture_left"]["mean"] == pytest.approx(blur["figures"]["texture_left"]["mean"], abs=0.03)
    assert result["cines"]["scores"][1]["figures"].keys() > {"boiling_left", "lag_frames", "ghost", "sudden_kept"}
    assert "\nThe scanner file was applied to 4 of 4 images." in printed
    assert re.search(r"prssd-fast leaves \d+% of the boiling.*\nprssd leaves \d+% of the boiling", printed)


def test_on_a_clip_of_fascia_the_report_says_that_there_is_little_even_tissue(data, tmp_path):
    options = ("--peer", "gaussian", "--strength", 1)
    said = succeed("evaluate", data / "cines/Reg_Image_18122_crop.mp4", "-o", tmp_path, *options)
    page = (tmp_path / "evaluation.html").read_text()
    assert "too little even tissue" in said
    assert "too little even tissue" in page
    assert re.search(
        r"(?s)In 1 cine,.*\nWarning: [^\n]* the ranking rest on \d patch\(es\), and are largely chance", said
    )
    assert re.search(r'id="verdict" class="\s*caution"', page)
    assert 'alt="measured patches"' in page
    _, ours, blur = stored(tmp_path)["suites"][0]["scores"]
    assert ours["figures"]["layers_kept"]["mean"] > 0.9 > blur["figures"]["layers_kept"]["mean"]


def test_the_report_on_a_paper_s_noise_replaces_a_released_one(tmp_path):
    (tmp_path / "evaluation.json").write_text(json.dumps(RELEASED))
    options = ("--peer", "median", "--on", "prssd", "--level", 6, "--held-out")
    succeed("evaluate", save_scans(tmp_path / "scans", 5), "-o", tmp_path, *options)
    (suite,) = stored(tmp_path)["suites"]
    assert suite["cases"] == 2
    assert all(score["matched_blur"] for score in suite["scores"][1:])
    assert suite["scores"][0]["figures"]["psnr_db"]["mean"] == pytest.approx(15.6, abs=0.1)


@pytest.mark.parametrize(
    "name", ["=1+1", "@A1", "-2+3", " +1", "\t=1", "007", "1.2", "1e5", "2024-01-05", "MAR1", "true"]
)
def test_a_name_that_a_spreadsheet_would_change_stays_text(name):
    assert as_text(name).startswith("'")
    assert as_text(name).replace("'", "") == name


def test_other_names_are_as_they_were():
    assert all(as_text(name) == name for name in ("007.png", "a-b/c=d.dcm", "prssd at 0.7", "median (7 px)", "IM0001"))
    assert as_text("a;=1+1.png") == "a;'=1+1.png"


def test_bad_arguments(study, tmp_path):
    root, _ = study
    for name in ("evaluation.json", "evaluation.csv"):
        (tmp_path / name).write_text("{}")
    assert "would replace evaluation.json and evaluation.csv" in refusal("evaluate", "-o", tmp_path)
    assert "needs scans" in refusal("evaluate", "-o", root, "--on", "ddpm")
    assert "unknown peer" in refusal("evaluate", "-o", root, "--peer", "lee")
    assert "scans as they are" in refusal("evaluate", "-o", root, "--labels", root)

    scan = root / "scans/d-doe.png"  # an earlier evaluation's own files are no obstacle
    assert "no mask in" in refusal("evaluate", scan, "-o", root, "--labels", root / "scans/masks")
    assert "has no result for" in refusal("evaluate", scan, "-o", root, "--peer", root / "scans/masks")
    assert "has 3 frame(s)" in refusal("evaluate", scan, "-o", root, "--peer", root / "scans/e-doe.npy")
    cv2.imwrite(tmp_path / "d-doe.png", speckled(80, 80))
    assert "at that size" in refusal("evaluate", scan, "-o", root, "--peer", tmp_path)
