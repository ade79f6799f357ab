"""The summary for any method that releases noisy counts of public cells."""

from privopt.cluster.histogram.summary import HistogramSummary

__all__ = ["HistogramSummary"]
