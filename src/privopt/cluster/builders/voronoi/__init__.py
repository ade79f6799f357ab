"""Voronoi cells: the coreset builder for more than three dimensions. See docs/voronoi.md."""
