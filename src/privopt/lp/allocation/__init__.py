"""Jointly private allocation."""
