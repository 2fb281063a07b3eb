"""Tells tissue from the rest of a scanner's screen."""
