"""Starts commands as forks of a process that has the big libraries loaded, as importing them is most of a short run.

Each request is a line of JSON on stdin, and each answer a line with the exit status.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import sys
from importlib import import_module
from importlib.util import find_spec

LIBRARIES = (
    *("av", "cv2", "jinja2", "msgspec", "onnx", "pydicom", "rich.progress", "skimage.metrics", "typer", "pydantic"),
    *("torch", "torch._dynamo", "torch.onnx._internal.exporter._compat", "onnxscript.function_libs.torch_lib.ops"),
    *("unspeckle.engines.runtimes.openvino", "unspeckle.engines.runtimes.loops", "unspeckle.engines.masks.loops"),
    *("unspeckle.tools.commands.replay", "unspeckle.stream.files.dicom_writer", "unspeckle.stream.files.video_writer"),
)


def become(arguments, environment, folder, outputs, timeout_s):
    for number, (path, flags) in enumerate(
        [(os.devnull, os.O_RDONLY), *((path, os.O_WRONLY | os.O_APPEND) for path in outputs)]
    ):
        os.dup2(os.open(path, flags), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    signal.alarm(timeout_s)
    sys.argv[1:] = arguments
    status = 1
    atexit.register(lambda: (sys.stdout.flush(), os._exit(status)))  # runs last, and spares unloading the libraries
    try:
        runpy.run_module("unspeckle", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        status = ending.code or 0
        raise


if __name__ == "__main__":
    for name in LIBRARIES:
        if find_spec(name.partition(".")[0]):  # a plain install lacks some
            import_module(name)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            become(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
