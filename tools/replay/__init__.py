"""Reprocesses recordings: one file, or a whole archive."""
