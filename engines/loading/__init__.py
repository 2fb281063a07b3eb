"""From an engine's name to its loaded weights, the proof of a GPU, and the provenance that outputs carry."""
