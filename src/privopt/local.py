"""Local differential privacy: each person randomises one report, and the server sees no more."""

from privopt.cluster.local.client import Client
from privopt.cluster.local.server import Server
from privopt.cluster.local.simulation import simulate

__all__ = ["Client", "Server", "simulate"]
