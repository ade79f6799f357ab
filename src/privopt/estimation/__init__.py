"""What clustering and PCA share."""
