"""Raw rows, with each person bounded, as a source of exact sums."""
