"""Queries and counts that come over time, and multiplicative weights."""
