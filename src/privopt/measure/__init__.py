"""Passes over the data that several families share, each with its sensitivity."""
