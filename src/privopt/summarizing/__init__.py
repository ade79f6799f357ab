"""Summaries of a table by group, which `query.summarize` and clusters of a table release."""
