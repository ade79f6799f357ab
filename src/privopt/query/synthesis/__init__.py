"""Synthetic tables, drawn from a graphical model that is fitted to noisy marginals."""
