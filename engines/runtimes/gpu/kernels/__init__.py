"""The CUDA kernels, and their compilation.

To add one, write NAME.cu with `extern "C" __global__ void NAME(...)`, one thread for each pixel and
no shared memory. It is then compiled with the rest, for GPUs and for the tests' host build. Constants that
the CPU uses too come from `shared.py`.
"""

from pathlib import Path
from typing import Any

from ....storage.cache import CacheEntry, digest
from ..drivers.contract import GpuError
from .shared import declarations

FOLDER = Path(__file__).parent


def kernel_files() -> list[Path]:
    return sorted(FOLDER.glob("*.cu"))


def source() -> bytes:
    files = (path.read_text(encoding="utf-8") for path in (FOLDER / "pixels.cuh", *kernel_files()))
    return "\n".join([declarations(), *files]).encode()


def cubin(sm: int) -> bytes:
    """All kernels for one compute capability, such as 86."""
    options = [f"--gpu-architecture=sm_{sm}".encode()]
    entry = CacheEntry((digest(source()), compiler_version(), options), ".cubin")
    if (image := entry.read()) is None:
        entry.write(image := _compile(source(), sm, options))
    return image


def compiler_version() -> tuple[int, int]:
    from cuda.bindings import nvrtc

    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except RuntimeError as error:
        raise GpuError("NVRTC is missing", "run: pip install nvidia-cuda-nvrtc") from error
    return major, minor


def _compile(source: bytes, sm: int, options: list[bytes]) -> bytes:
    from cuda.bindings import nvrtc

    def checked(status: Any, *values: Any) -> Any:
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise GpuError(f"NVRTC failed with {status.name}", "run `unspeckle doctor`")
        return values[0] if values else None

    program = checked(*nvrtc.nvrtcCreateProgram(source, b"kernels.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(checked(*nvrtc.nvrtcGetProgramLogSize(program)))
            checked(*nvrtc.nvrtcGetProgramLog(program, log))
            cause = log.rstrip(b"\0").decode(errors="replace").partition("\n")[0]
            raise GpuError(f"NVRTC cannot compile for sm{sm} ({cause})", "install a version that knows this GPU")
        image = bytearray(checked(*nvrtc.nvrtcGetCUBINSize(program)))
        checked(*nvrtc.nvrtcGetCUBIN(program, image))
        return bytes(image)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
