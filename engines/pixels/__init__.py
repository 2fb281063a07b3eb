"""What a frame is: its types, its bit depth and its working scale, and how raw echoes become one."""
