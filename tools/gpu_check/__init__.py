"""Checks and benchmarks for a real GPU. They need only NumPy and a CUDA binding, and use the rest if it is there."""
