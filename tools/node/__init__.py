"""The DICOM node. An object goes from the receiver into the spool, through a batch's worker, and out to the sender."""
