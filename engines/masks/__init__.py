"""Tells tissue from the rest of a scanner's screen. `screen.LayoutTracker` is the way in."""
