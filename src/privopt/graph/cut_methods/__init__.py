"""The ways to release a graph's cuts."""
