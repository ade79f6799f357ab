"""The coreset builders. Each is imported on first use."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal, Protocol, cast

from privopt.data.domains import MAX_DIMENSION, Domain
from privopt.data.region import Region
from privopt.errors import InputError
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.siting.summary import Summary

# Above this many dimensions, halving every axis makes more cells than people can fill.
TREE_DIMENSIONS = 3

MethodName = Literal["auto", "tree", "voronoi", "rings", "lsh"]


class Builder(Protocol):
    """A module with two functions, each of which spends all that the meter has left.

    It has a `first_pass` too, for `open_session`, if that pass often serves the whole release.
    If its own counts give the clusters' sizes, it has `sized_centers` in place of `centers`, which
    returns their `Estimates` too.
    """

    def summarise(self, session: Session) -> Summary: ...

    def centers(self, session: Session, k: int, power: int) -> Floats:
        """(k, d) user coordinates, for the least mean of distance^power."""


@dataclass(frozen=True)
class Method:
    """Where a builder is, and the domains that it takes."""

    module: str
    dimensions: int = MAX_DIMENSION
    takes_regions: bool = True


METHODS = {
    "tree": Method("privopt.cluster.builders.tree", dimensions=TREE_DIMENSIONS),
    "voronoi": Method("privopt.cluster.builders.voronoi.build", takes_regions=False),
    "rings": Method("privopt.cluster.builders.rings.build", dimensions=TREE_DIMENSIONS),
    "lsh": Method("privopt.cluster.builders.lsh.build"),
}


def choose_method(name: str, domain: Domain) -> Builder:
    if name == "auto":
        name = "tree" if domain.dimension <= TREE_DIMENSIONS else "voronoi"
    if name not in METHODS:
        raise InputError(f"method must be 'auto' or one of {sorted(METHODS)}, not {name!r}.")
    method = METHODS[name]
    if domain.dimension > method.dimensions:
        raise InputError(
            f"The method {name!r} takes at most {method.dimensions} columns. Use method='auto'."
        )
    if isinstance(domain, Region) and not method.takes_regions:
        raise InputError(
            f"The method {name!r} needs a Box or a Ball. Use method='auto' for a Region."
        )
    return cast(Builder, resolve_name(method.module))
