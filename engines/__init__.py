"""Arrays in, arrays out. No sockets and no torch."""
