"""A physical B-mode simulator: anatomy, then the probe's speckle, then the scanner's processing."""
