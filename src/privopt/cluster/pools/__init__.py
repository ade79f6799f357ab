"""Summaries that can be added up and made smaller, for merges and streams. All of it is public."""
