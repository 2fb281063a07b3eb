"""Where an engine runs: on the CPU, or on a GPU with the CPU behind it."""

from .contract import FP32_RUNTIME, GPU_RUNTIME

CPU_RUNTIMES = ("openvino", FP32_RUNTIME)
RUNTIMES = ("auto", GPU_RUNTIME, *CPU_RUNTIMES)
