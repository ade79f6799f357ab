"""Voronoi cells: the coreset builder for more than three dimensions. See docs/voronoi.md."""

from privopt.cluster.builders.voronoi.build import centers, summarise

__all__ = ["centers", "summarise"]
