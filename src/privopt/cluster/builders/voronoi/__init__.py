"""Voronoi cells: the method for more than three dimensions. See docs/methods/voronoi.md."""
