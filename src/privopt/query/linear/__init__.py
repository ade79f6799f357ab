"""The matrix mechanism: measure a strategy that suits the queries, and answer by least squares."""
