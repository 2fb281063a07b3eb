"""A CUDA driver of our own, which runs the kernels' host build."""

import os
import subprocess
import sys
from pathlib import Path

from running import need_program

from unspeckle.engines.runtimes.gpu import kernels

SOURCE = Path(__file__).parents[1] / "engines/runtimes/gpu/libcuda.cpp"


def build_stand_in(folder):
    """Gives the environment in which it is the driver."""
    files = kernels.kernel_files()
    (folder / "all_kernels.inc").write_text(
        kernels.source().decode()
        + "static std::map<std::string, Kernel> kernels = {"
        + "".join(f'{{"{path.stem}", host_kernel({path.stem})}},' for path in files)
        + "};\n"
    )
    # PyCUDA binds its symbols lazily only if told to, and the stand-in has just those that it calls.
    (folder / "sitecustomize.py").write_text("import os, sys\nsys.setdlopenflags(os.RTLD_LAZY)\n")
    compile_options = [
        "-std=c++17",
        "-O3",
        "-ftls-model=initial-exec",
        "-shared",
        "-fPIC",
        "-Wl,-soname,libcuda.so.1",
        f"-I{folder}",
    ]
    subprocess.run([need_program("g++"), *compile_options, SOURCE, "-o", folder / "libcuda.so.1"], check=True)
    environment = os.environ | {"UNSPECKLE_CACHE": str(folder / "cache"), "UNSPECKLE_TENSORRT": "tensorrt_rtx"}
    # NVRTC crashes on the stand-in, so the kernels are compiled beforehand.
    subprocess.run([sys.executable, "-c", f"import {kernels.__name__} as k; k.cubin(86)"], env=environment, check=True)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return environment | {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": path}
