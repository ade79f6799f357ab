"""A simulated town, for the demo and for previews."""
