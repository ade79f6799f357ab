"""The parts of Feldman, Fiat, Kaplan and Nissim's private coresets, and two baselines."""

from privopt.cluster.builders.rings.nonprivate import (
    NonPrivateCoreset,
    NonPrivateFlats,
    nonprivate_bicriteria,
    nonprivate_coreset,
)
from privopt.cluster.builders.rings.parts import (
    PrivatePoints,
    bicriteria,
    exponential_coreset,
    ring_coreset,
    weak_net,
)

__all__ = [
    "NonPrivateCoreset",
    "NonPrivateFlats",
    "PrivatePoints",
    "bicriteria",
    "exponential_coreset",
    "nonprivate_bicriteria",
    "nonprivate_coreset",
    "ring_coreset",
    "weak_net",
]
