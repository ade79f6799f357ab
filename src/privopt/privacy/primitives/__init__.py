"""Mechanisms whose proofs are not step-by-step composition. Each is one step of the meter."""
