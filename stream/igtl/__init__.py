"""The OpenIGTLink protocol, header versions 1 and 2, as Plus and 3D Slicer speak it."""

DEFAULT_PORT = 18944
