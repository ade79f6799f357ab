"""Mean distances to any point, and means of Lipschitz functions."""
