"""The running pipeline: its latency, and how it bears load and faults."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
from footage import LIVER, TINTED, big_screen, real, resized
from running import COMMAND, eventually, free_port, need_program, read_stats, run, viewer_url
from samples import save_slow_network, save_video
from watching import metrics, stage

from unspeckle.stream.monitoring.trace import read_trace
from unspeckle.tools.profiler.timeline import latency_ms, painted_frames

SCRATCH = tempfile.TemporaryDirectory()
STATS, TRACE = Path(SCRATCH.name, "stats.json"), Path(SCRATCH.name, "trace")
PORT = free_port()


@contextmanager
def live(*arguments, to="null"):
    TRACE.unlink(missing_ok=True)
    options = ["--to", to, "--stats", STATS, "--metrics-port", PORT, *arguments]
    with psutil.Popen([*COMMAND, "live", *map(str, options)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()
            process.communicate()


def finished(*arguments):
    with live(*arguments) as process:
        process.wait()
    return read_stats(STATS)


def summary(stats):
    engines = ", ".join(f"{count} by `{name}`" for name, count in stats["engines"].items())
    return f"Of {stats['captured']} frames, {engines}; " + "p50 {p50} ms, p95 {p95} ms".format_map(stats["latency_ms"])


def real_screens():
    yield "Source", "fps", "Filtered by `prssd`", "Unfiltered", "p50, ms", "p95, ms"

    def row(name, clip, fps):
        stats = finished(clip, "--loop", "--fps", fps, "--seconds", 8)
        shares = (f"{stats['engines'].get(engine, 0) / stats['captured']:.1%}" for engine in ("prssd", "none"))
        return name, fps, *shares, stats["latency_ms"]["p50"], stats["latency_ms"]["p95"]

    for clip in sorted(real("cines").iterdir()):
        yield row(f"`{clip.name}`", clip, 30)
    made = Path(SCRATCH.name, "clip.mp4")
    yield row("Liver on a 1080p screen", save_video(made, big_screen(LIVER), crf=16), 30)
    yield row("Tinted lung on a 1080p screen", save_video(made, big_screen(TINTED), crf=16), 30)
    yield row("Tinted lung, 540×540", save_video(made, resized(TINTED, (540, 540)), crf=16), 60)


def pipeline():
    yield "Case", "Result"
    for cases in (rates, slow, hog, faults, profiler, soak):
        yield from cases()


def rates():
    yield "60 fps", summary(finished("--fps", 60, "--seconds", 10))
    for engine in ("none", "ddpm", "lprnn"):
        yield f"Pinned to `{engine}`", summary(finished("--engine", engine, "--seconds", 5, "--no-fallback"))
    started = time.monotonic()
    finished("--seconds", 0.2, "--trace", TRACE)
    yield "From the command to the first frame", f"{read_trace(TRACE)[0].stamps_ns['sink'] / 1e9 - started:.1f} s"


def glass(seconds=12):
    """The phantom, and two colour screens: one has grey tissue with Doppler, and the other tinted tissue."""
    from playwright.sync_api import sync_playwright

    yield (
        *("Source, at 30 fps", "To paint, p50, ms", "p95", "To the sinks, p50", "By `prssd`", "Painted"),
        *("CPU for a frame, ms: display", "Chromium"),
    )
    sources = {"The phantom": "phantom"}
    for name, clip in (("Liver and Doppler on a 1080p screen", LIVER), ("Tinted lung on a 1080p screen", TINTED)):
        sources[name] = save_video(Path(SCRATCH.name, f"{clip}.mp4"), big_screen(clip), crf=16)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need_program("chromium")).new_page()
        for name, source in sources.items():
            options = ("--loop", "--fps", 30, "--seconds", seconds, "--port", 0, "--no-open", "--trace", TRACE)
            with live(source, *options, to="browser") as process:
                page.goto(viewer_url(process))
                page.locator("#picture").wait_for()
                chromium = [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]
                loads = cpu_loads([[stage(process, "display")], chromium], seconds / 2)
                process.wait()
            stats = read_stats(STATS)
            times = (stats["paint_ms"]["p50"], stats["paint_ms"]["p95"], stats["latency_ms"]["p50"])
            counts = (stats["engines"].get("prssd", 0), len(painted_frames(read_trace(TRACE))))
            shares = (f"{count / stats['captured']:.1%}" for count in counts)
            yield name, *times, *shares, *(f"{1000 * load / 30:.1f}" for load in loads)


def cpu_loads(groups, seconds):
    """How many cores each group of processes keeps busy."""

    def used_s():
        return {each.pid: sum(each.info["cpu_times"][:2]) for each in psutil.process_iter(["cpu_times"])}

    before = used_s()
    time.sleep(seconds)
    spent_s = {pid: total_s - before.get(pid, 0) for pid, total_s in used_s().items()}
    return [sum(spent_s.get(each.pid, 0) for each in group) / seconds for group in groups]


def slow():
    network = save_slow_network(Path(SCRATCH.name, "slow.onnx"), 2, 48)
    yield (
        "A network too slow for a budget of 25 ms",
        summary(finished("--engine", network, "--budget-ms", 25, "--seconds", 8)),
    )


def hog():
    with live("--budget-ms", 25, "--trace", TRACE):
        time.sleep(5)
        busy = [sys.executable, "-c", "while True: pass"]
        hogs, began = [subprocess.Popen(busy, start_new_session=True) for _ in range(3)], time.monotonic()
        time.sleep(10)
        for each in hogs:
            each.kill()
        time.sleep(10)
    frames = [(frame.captured_ns / 1e9 - began, frame.engine, latency_ms(frame)) for frame in read_trace(TRACE)]
    changes = [f"`{engine}` at {next(run)[0]:.1f} s" for engine, run in groupby(frames, lambda frame: frame[1])][1:]
    late = np.mean([latency > 25 for at_s, _, latency in frames if 1 < at_s < 10])
    yield (
        "Three busy processes from 0 to 10 s, budget 25 ms",
        f"{', '.join(changes) or 'No change'}; {late:.0%} late meanwhile",
    )


def faults(count=18):
    def shown(engine=""):
        return sum(value for name, value in metrics(PORT).items() if name.startswith(f"frames_shown_total {engine}"))

    def wait_for_more(engine):
        before = eventually(lambda: shown(engine))
        eventually(lambda: shown(engine) > before)
        return time.monotonic()

    victims, back = [], {}
    with live("--no-fallback") as process:
        for index in range(count):
            wait_for_more("prssd")
            time.sleep(0.3)
            name, number = ("worker", "acquire", "display")[index % 3], (signal.SIGKILL, signal.SIGSTOP)[index % 2]
            victims.append(stage(process, name))
            victims[-1].send_signal(number)
            struck = time.monotonic()
            time.sleep(0.08)  # frames already on their way don't count
            if name == "worker":
                back.setdefault("the raw picture", []).append(wait_for_more("") - struck)
            back.setdefault(name, []).append(wait_for_more("prssd") - struck)
        victims += process.children()
    worst = ", ".join(f"{name} {max(times):.1f} s" for name, times in back.items())
    yield (
        f"{count} kills and stops in a row",
        f"Back at worst: {worst}; {sum(each.is_running() for each in victims)} orphans",
    )


def profiler():
    Path(SCRATCH.name, "sitecustomize.py").write_text(
        "import sys, time\nif 'worker' in sys.orig_argv:\n    import unspeckle.engines.runtimes.cpu as c\n"
        "    hide = c.without_graphics\n    c.without_graphics = lambda *a: time.sleep(0.01) or hide(*a)\n"
    )
    path = os.pathsep.join(filter(None, [SCRATCH.name, os.environ.get("PYTHONPATH")]))
    run("profile", "-o", Path(SCRATCH.name, "profile"), "--seconds", 4, env=os.environ | {"PYTHONPATH": path})
    stages = json.loads(Path(SCRATCH.name, "profile/profile.json").read_text())["runs"][0]["stages_ms"]
    yield "A delay of 10 ms put into `pre`", f"The profiler gives that stage {stages['pre']['p50']:.1f} ms"


def soak():
    minutes, samples = float(os.environ.get("MINUTES", 1)), []
    with live("--fps", 60) as process:
        for wait_s in (10, 60 * minutes):
            time.sleep(wait_s)
            stages = process.children()
            megabytes = max(each.memory_info().rss for each in stages) >> 20
            samples.append(f"{megabytes} MB and {sum(each.num_fds() for each in stages)} files")
    yield (
        f"60 fps for 10 s and then {minutes:g} min (`MINUTES`)",
        f"{summary(read_stats(STATS))}; from {samples[0]} to {samples[1]}",
    )
