"""Tunes the hybrid filter: a library of cases with their best coefficients, and a network that learns it."""
