"""Drawn scanner screens and graphics, which teach the masks' networks. `layouts.draw_screen` is the way in."""
