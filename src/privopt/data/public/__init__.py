"""Public tables, whose errors may quote a cell."""
