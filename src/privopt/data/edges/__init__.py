"""Reading a graph."""
