"""DICOM over the network: C-STORE in both directions, through pynetdicom."""
