"""Networks on the CPU."""
