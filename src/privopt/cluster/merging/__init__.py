"""Merging releases. It sees only released values, so it costs nothing."""

from privopt.cluster.merging.merge import merge
from privopt.cluster.summaries.pool import Pool

__all__ = ["Pool", "merge"]
