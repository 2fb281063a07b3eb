"""A temporary folder that goes with its process, however that ends. As a program, this is what then removes it."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TRIES = 300
BETWEEN_TRIES_S = 0.1  # on Windows, a file stays until its writer has closed it


@contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = tempfile.mkdtemp(prefix="unspeckle-")
    janitor = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # Apart from the terminal, whose closing must not end it.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        threading.Thread(target=janitor.communicate, daemon=True).start()  # which closes its input


def _remove_once_input_ends(folder: str) -> None:
    sys.stdin.read()
    for _ in range(TRIES):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(BETWEEN_TRIES_S)


if __name__ == "__main__":
    _remove_once_input_ends(sys.argv[1])
