"""The coreset builder for up to three dimensions: an adaptive tree of noisy counts."""

from privopt.cluster.tree.build import centers, summarise
from privopt.cluster.tree.counts import first_pass
from privopt.cluster.tree.leaves import TreeSummary

__all__ = ["TreeSummary", "centers", "first_pass", "summarise"]
