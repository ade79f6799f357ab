"""Sizes, means, shares and quantiles by group, cluster or site."""
