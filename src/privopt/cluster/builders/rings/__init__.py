"""The private coreset of Feldman, Fiat, Kaplan and Nissim. `privopt.rings` offers its parts."""

from privopt.cluster.builders.rings.build import centers, summarise

__all__ = ["centers", "summarise"]
