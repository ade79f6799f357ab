"""Marginal tables and conjunctions."""
