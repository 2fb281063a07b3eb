"""Builds the wheel and compares it with the tree: a package missing from pyproject.toml is dropped silently.

Given a folder, it leaves the wheel there.
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FOLDERS = ("engines", "stream", "calibration", "tools")
ROOT_FILES = ("py.typed", *(path.name for path in Path().glob("*.py")))

with tempfile.TemporaryDirectory() as scratch:
    # From a copy, so that leftovers in build/ cannot stand in for what is missing.
    tree = Path(scratch, "tree")
    for folder in FOLDERS:
        shutil.copytree(folder, tree / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ROOT_FILES:
        shutil.copy(name, tree)
    expected = {f"unspeckle/{path.relative_to(tree).as_posix()}" for path in tree.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(name, tree)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, tree], check=True)
    (built,) = Path(scratch).glob("*.whl")
    if len(sys.argv) > 1:
        shutil.copy(built, sys.argv[1])
    with zipfile.ZipFile(built) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}

if packed != expected:
    sys.exit(f"missing from the wheel: {sorted(expected - packed)}; stray in it: {sorted(packed - expected)}")
print(f"The wheel holds all {len(packed)} files.")
