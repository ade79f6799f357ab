"""Low-rank approximation of a matrix whose entries are private."""
