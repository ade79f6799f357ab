"""The parts of Kaplan and Stemmer's private k-means and k-median."""

from privopt.cluster.builders.lsh.parts import (
    Candidates,
    Choice,
    candidates,
    coreset_around,
    local_search,
    local_search_in_table,
)

__all__ = [
    "Candidates",
    "Choice",
    "candidates",
    "coreset_around",
    "local_search",
    "local_search_in_table",
]
