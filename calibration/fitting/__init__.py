"""Fits the product to one scanner, for `unspeckle calibrate`. Only `adaptation` needs torch."""
