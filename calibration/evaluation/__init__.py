"""Measures picture quality, for `unspeckle evaluate`. None of it needs torch."""
