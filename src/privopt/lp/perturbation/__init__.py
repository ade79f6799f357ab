"""Adding noise to a program once, and solving a tightened copy."""
