"""Counted demand with bounds, released once for use in any model."""
