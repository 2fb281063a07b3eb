"""Time and transport: sources, the three stages, and sinks. No torch."""
