"""How work gets done on the CPU: compiled by numba, in tiles, or in the background."""
