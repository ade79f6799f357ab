"""Secret randomness, and exact samplers that draw on it."""
