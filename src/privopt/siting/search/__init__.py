"""Finding the best sites for weighted points."""
