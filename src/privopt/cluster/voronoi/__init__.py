"""Voronoi cells: the coreset builder for more than three dimensions. See docs/voronoi.md."""

from privopt.cluster.voronoi.build import centers, summarise
from privopt.cluster.voronoi.summary import VoronoiSummary

__all__ = ["VoronoiSummary", "centers", "summarise"]
