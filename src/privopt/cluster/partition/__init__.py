"""An adaptive partition of a few dimensions, learnt from noisy counts."""
