"""Pages and figures, drawn only from a release."""
