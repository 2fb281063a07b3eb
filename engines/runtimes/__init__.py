"""Where an engine runs: on the CPU, or on a GPU with the CPU behind it."""

from .contract import GPU_RUNTIME

RUNTIMES = ("auto", GPU_RUNTIME, "openvino")
