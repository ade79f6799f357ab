"""Clustering a table with a schema: its features, and the clusters that are released."""
