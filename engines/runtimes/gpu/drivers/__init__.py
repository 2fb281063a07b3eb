"""The CUDA driver, through either of two Python bindings."""

import os
from importlib import import_module, metadata
from importlib.util import find_spec

from ....errors import UnspeckleError
from ..card import OLDEST_DRIVERS
from .contract import Driver, NoGpuError

# Each binding's module here, and how to install the binding.
DRIVERS = {"cuda-bindings": ("bindings", "pip install cuda-bindings"), "pycuda": ("pycuda", "pip install pycuda")}


def open_driver(name: str | None = None) -> Driver:
    """The first visible GPU. CUDA_VISIBLE_DEVICES chooses among several."""
    name = name or os.environ.get("UNSPECKLE_CUDA_DRIVER") or "cuda-bindings"
    if name not in DRIVERS:
        raise UnspeckleError(f"unknown CUDA binding {name!r}; set UNSPECKLE_CUDA_DRIVER to {' or '.join(DRIVERS)}")
    module, remedy = DRIVERS[name]
    try:
        driver: Driver = import_module(f".{module}", __name__).Adapter()
    except ModuleNotFoundError as error:
        raise NoGpuError(f"{name} is not installed", f"run: {remedy}") from error
    except (ImportError, RuntimeError) as error:  # how each binding says that libcuda is missing
        raise NoGpuError("no NVIDIA driver was found", "install one from your distribution or nvidia.com") from error
    _check_age(driver.cuda_version)
    return driver


def _check_age(cuda_version: int) -> None:
    """An old driver starts well enough, and then cannot load what newer packages compile."""
    packages = int(metadata.version("cuda-bindings").partition(".")[0]) if find_spec("cuda") else 0
    if cuda_version // 1000 < packages:
        has = f"{cuda_version // 1000}.{cuda_version % 1000 // 10}"
        remedy = f"update it to {OLDEST_DRIVERS.get(packages, 'the newest')} or later"
        if cuda_version // 1000 == 12:
            remedy += ", or in the unspeckle folder run: pip install '.[tensorrt-rtx-cu12]'"
        raise NoGpuError(
            f"the NVIDIA driver is too old: it supports CUDA {has}, and the installed packages are for CUDA {packages}",
            remedy,
            has_card=True,
        )
