"""Placing sites and judging placements, from released points alone."""
