"""Geometry, coordinate systems and GIS files. They need the extra `geo`."""
