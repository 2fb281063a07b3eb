"""Which extra suits this machine's card. The Makefile runs this file before anything is installed."""

import subprocess
import sys
from typing import NamedTuple

OLDEST_DRIVERS = {13: 580, 12: 537 if sys.platform == "win32" else 535}  # for each major version of CUDA
RTX_FAMILIES = (75, 86, 89, 120, 121)  # which that edition supports. It installs and builds far sooner.
OLDEST_FAMILY = 75


class Card(NamedTuple):
    name: str
    driver: int
    sm: int

    @property
    def obstacle(self) -> str | None:
        if self.sm < OLDEST_FAMILY:
            return f"the {self.name} is older than TensorRT supports"
        if self.driver < OLDEST_DRIVERS[12]:
            return (
                f"the NVIDIA driver is too old: it is {self.driver}, and TensorRT needs {OLDEST_DRIVERS[12]} or later"
            )
        return None

    @property
    def extra(self) -> str:
        edition = "tensorrt-rtx" if self.sm in RTX_FAMILIES else "tensorrt"
        return edition if self.driver >= OLDEST_DRIVERS[13] else f"{edition}-cu12"


def find_card() -> Card | None:
    """The first one. This needs no CUDA package."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        line = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout.splitlines()[0]
        name, driver, capability = line.rsplit(", ", 2)
        return Card(name, int(driver.partition(".")[0]), int(capability.replace(".", "")))
    except (OSError, subprocess.SubprocessError, IndexError, ValueError):
        return None


if __name__ == "__main__":
    print(card.extra if (card := find_card()) and not card.obstacle else "")
