"""Prints constraints for pip that hold each dependency at the lower end of its range."""

import re
import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    found = re.match(r"(?P<name>[\w-]+)(\[.*\])?>=(?P<oldest>[\d.]+),<", requirement)
    if not found:
        raise SystemExit(f"{requirement} needs a range, as in name>=1.2,<2")
    print(f"{found['name']}=={found['oldest']}")
