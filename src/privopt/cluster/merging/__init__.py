"""Merging releases. It sees only released values, so it costs nothing."""
