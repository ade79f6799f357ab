"""The coreset builders, by name."""

from collections.abc import Callable
from dataclasses import dataclass

from privopt.arrays import Floats
from privopt.cluster import tree, voronoi
from privopt.cluster.summary import Summary
from privopt.data.domains import Domain
from privopt.data.probe import Census
from privopt.data.region import Region
from privopt.data.source import Source
from privopt.errors import InputError
from privopt.privacy.meter import Meter

# Above this many dimensions, halving every axis makes more cells than people can fill.
TREE_DIMENSIONS = 3


@dataclass(frozen=True)
class Method:
    """Both functions spend all that the meter has left.

    `centers` takes k and the power of the distance, and returns (k, d) user coordinates.
    """

    summary_type: type[Summary]
    summarise: Callable[[Source, Meter, Census], Summary]
    centers: Callable[[Source, Meter, Census, int, int], Floats]


METHODS = {
    "tree": Method(tree.TreeSummary, tree.summarise, tree.centers),
    "voronoi": Method(voronoi.VoronoiSummary, voronoi.summarise, voronoi.centers),
}


def choose_method(name: str, domain: Domain) -> Method:
    if name == "auto":
        name = "tree" if domain.dimension <= TREE_DIMENSIONS else "voronoi"
    if name not in METHODS:
        raise InputError(f"method must be 'auto' or one of {sorted(METHODS)}, not {name!r}.")
    if name == "tree" and domain.dimension > TREE_DIMENSIONS:
        raise InputError(f"The tree takes at most {TREE_DIMENSIONS} columns. Use method='auto'.")
    if name == "voronoi" and isinstance(domain, Region):
        raise InputError("Voronoi cells need a Box or a Ball. Use method='auto' for a Region.")
    return METHODS[name]
