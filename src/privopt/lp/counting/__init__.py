"""Private numbers that are counted from a table of people."""
