"""Standing instructions for agents: reading, approving and promoting them."""
