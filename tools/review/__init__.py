"""Files and frozen feeds in the viewer, frame by frame."""
