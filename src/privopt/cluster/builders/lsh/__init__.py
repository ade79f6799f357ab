"""Kaplan and Stemmer's private k-means and k-median, whole and in parts."""

from privopt.cluster.builders.lsh.build import centers, summarise

__all__ = ["centers", "summarise"]
