"""Streams: one budget for rows that arrive a period at a time."""

from privopt.cluster.streams.stream import Stream

__all__ = ["Stream"]
