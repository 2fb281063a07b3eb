"""Measures a live run frame by frame, and explains it."""
