"""Private values of functions that an analyst supplies."""
