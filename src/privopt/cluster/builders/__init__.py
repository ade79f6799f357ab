"""The ways to spend a budget on a coreset, or on k centres."""
