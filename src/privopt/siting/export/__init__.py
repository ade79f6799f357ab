"""Saving a plan: as a list of sites, and as layers for a GIS."""
