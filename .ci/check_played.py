"""Fails unless a file from `live --stats` tells of a run that showed frames, all of them filtered by prssd."""

import json
import sys
from pathlib import Path

stats = json.loads(Path(sys.argv[1]).read_text())
if list(stats["engines"]) != ["prssd"] or stats["restarts"]:
    sys.exit(f"The frames shown were {stats['engines']}, and {stats['restarts']} stage(s) were restarted.")
print(f"Played {stats['shown']} frames through prssd.")
