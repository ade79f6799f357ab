"""The coreset builder for up to three dimensions: an adaptive tree of noisy counts."""

from privopt.cluster.builders.tree.build import centers, summarise
from privopt.cluster.partition.counts import first_pass

__all__ = ["centers", "first_pass", "summarise"]
