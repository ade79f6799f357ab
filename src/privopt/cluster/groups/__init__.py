"""Releases that count by zone, in groups or by weight, and the tables made from them."""
