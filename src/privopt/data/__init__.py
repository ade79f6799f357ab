"""Domains, and sources that turn raw rows into bounded, weighted chunks."""
