"""Classical filters on the CPU. Images are float32 grey levels from 0 to 255."""

import subprocess
import sys


def compile_elsewhere() -> None:
    """Fills numba's cache from another process, as compiling holds the GIL for seconds and would stall live frames."""
    if f"{__name__}.loops" not in sys.modules:
        lower_priority = "import os; hasattr(os, 'nice') and os.nice(10)"
        subprocess.run([sys.executable, "-c", f"{lower_priority}; import {__name__}.loops"], capture_output=True)
