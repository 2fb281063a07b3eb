"""Prints the tables of docs/figures.md. `make figures` runs all, and `make figures ONLY="speed live"` some.

Run it on an idle machine. Tables of real scans need UNSPECKLE_DATA, and the first two need UNSPECKLE_YARDSTICK.
"""

import os
import platform
import re
import sys
from pathlib import Path

import conversion
import findings
import gpu_host
import live
import picture
import psutil
import replay
import roads
import speed
import transport

# Each yields the names of its columns, and then its rows.
TABLES = {
    "picture": picture.yardstick,
    "cines": picture.cines,
    "hidden": findings.hidden,
    "speed": speed.engines,
    "screens": speed.screens,
    "stills": speed.stills,
    "roads": roads.others,
    "temporal": picture.temporal,
    "calibration": picture.calibration,
    "masks": picture.masks,
    "real-screens": picture.real_screen_masks,
    "strips": picture.strips,
    "conversion": conversion.order,
    "conversion-speed": conversion.speed,
    "gpu-host": gpu_host.share,
    "live": live.real_screens,
    "glass": live.glass,
    "pipeline": live.pipeline,
    "transport": transport.ages,
    "replay": replay.formats,
    "replay-commands": replay.commands,
}
NEEDS = {
    **dict.fromkeys(("picture", "cines"), "UNSPECKLE_YARDSTICK"),
    **dict.fromkeys(("stills", "roads", "conversion-speed", "real-screens", "hidden"), "UNSPECKLE_DATA"),
    **dict.fromkeys(("screens", "masks", "strips", "conversion", "live", "glass"), "UNSPECKLE_DATA"),
}


def processor():
    details = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    facts = (re.search(rf"^{key}\s*: (.*)", details, re.MULTILINE) for key in ("model name", "cpu family"))
    return ", family ".join(fact[1] for fact in facts if fact) or platform.processor()


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - TABLES.keys():
        sys.exit(f"no table {unknown.pop()}; choose from {', '.join(TABLES)}")
    print(f"{os.cpu_count()} cores of {processor()}")
    for name in sys.argv[1:] or TABLES:
        print(f"\n## {name}\n")
        if name in NEEDS and NEEDS[name] not in os.environ:
            print(f"Not measured, as {NEEDS[name]} is not set.")
            continue
        before = psutil.cpu_times()
        for index, row in enumerate(TABLES[name]()):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if index == 0:
                print("| --- " * len(row) + "|")
        stolen_s = getattr(psutil.cpu_times(), "steal", 0) - getattr(before, "steal", 0)
        print(f"\nOther virtual machines took {stolen_s / (sum(psutil.cpu_times()) - sum(before)):.0%} of the time.")
