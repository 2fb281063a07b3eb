"""What a network with memory knows of earlier frames. `contract.py` has the formulas."""
