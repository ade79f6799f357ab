"""Solving a program in rounds, each of which spends a little."""
