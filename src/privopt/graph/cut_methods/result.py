"""What every release of a graph's cuts can do. All of it is post-processing."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from privopt.data.edges.vertices import MAX_WEIGHT, Vertices, check_names
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.graph.cut_methods.mechanism import CutGraph
from privopt.graph.probe import EdgeProbe, describe
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.privacy.meter import Meter
from privopt.privacy.release import Release

# The positions of some edges' two ends, and their weights.
Drawn = tuple[Ints, Ints, Floats]


class SyntheticGraph(NamedTuple):
    """A made-up graph from `Cuts.synthetic`. It unpacks as ``edges, weights``.

    Attributes
    ----------
    edges : ndarray of shape (n_edges, 2)
        Distinct pairs of vertices.
    weights : ndarray of shape (n_edges,)
        Each pair's weight, which is positive unless you asked for signed weights. From an
        unweighted graph the weights are 1, except by the method "weights".

    Examples
    --------
    >>> edges = [(a, b) for a in range(40) for b in range(40, 90)]
    >>> pairs, weights = po.graph.cuts(edges, n_vertices=90, epsilon=1).synthetic()
    >>> pairs.shape == (len(weights), 2)
    True
    """

    edges: NDArray[Any]
    weights: Floats


@dataclass(frozen=True)
class DrawOptions:
    """How a synthetic graph was asked for."""

    rng: np.random.Generator
    omit: float
    signed: bool


@dataclass(frozen=True, repr=False)
class Job:
    """What a method measures. `sides` holds the cuts listed beforehand."""

    graph: CutGraph
    meter: Meter
    probe: EdgeProbe
    sides: Flags | None

    def common_fields(self) -> dict[str, Any]:
        """Call it after the last step."""
        listed = () if self.sides is None else (f"A list of {len(self.sides):,} cuts.",)
        return {
            "n_vertices": self.graph.vertices.count,
            "vertices": self.graph.vertices.names,
            "weighted": self.graph.weighted,
            "statement": describe(self.meter, self.graph, self.probe, listed),
        }


@documented()
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Cuts(Release):
    """A release from `cuts`. It answers cuts and draws synthetic graphs at no further cost.

    Attributes
    ----------
    method : str
        The algorithm that was used.
    n_vertices : int
        The number of vertices.
    vertices : ndarray or None
        The vertices' names in sorted order, or None if they are numbered from 0.
    weighted : bool
        Whether the edges had weights.
    degrees : ndarray of shape (n_vertices,)
        Only from the method "blocks": each vertex's degree, noisy but unbiased.
    {statement}

    Examples
    --------
    >>> edges = [(a, b) for a in range(40) for b in range(40, 90)]
    >>> release = po.graph.cuts(edges, n_vertices=90, method="flips", epsilon=1)
    >>> round(release.cut(range(40)).value, -3)
    2000.0
    >>> release.synthetic().edges.shape[1]
    2
    """

    n_vertices: int
    vertices: NDArray[Any] | None  # Their names in sorted order, unless they are numbered from 0.
    weighted: bool

    def __post_init__(self) -> None:
        check_names(self.vertices, self.n_vertices)
        if not self._well_formed():
            raise ValueError("The arrays do not match the vertices.")

    @property
    def method(self) -> str:
        return self.KIND.removeprefix("graph-")

    def cut(self, side: Iterable[Any], other: Iterable[Any] | None = None) -> Estimate:
        """Estimate the number or weight of the edges between two sets of vertices.

        An edge with both ends in both sets counts twice.

        Parameters
        ----------
        side : list
            The vertices on one side. If they are numbered from 0, a flag for each will do too.
        other : list, optional
            The vertices on the other side. The default is all the rest, which is the only choice
            with the method "projection".

        Returns
        -------
        Estimate
            The cut, with a 95% interval that holds for sets chosen without looking at this
            release. No figure is below 0 or, without weights, above the number of pairs between
            the sets.
        """
        first = members(self._public, side, "side")
        second = ~first if other is None else members(self._public, other, "other")
        if not (pairs := pairs_between(first, second)):
            return Estimate(0.0, 0.0, 0.0)
        most = pairs * (MAX_WEIGHT if self.weighted else 1)
        value, low, high = self._cut(first, second)
        figures = value, min(low, value), max(high, value)
        return Estimate(*(float(min(max(figure, 0), most)) for figure in figures))

    def synthetic(self, *, seed: int = 0, omit: float = 0, signed: bool = False) -> SyntheticGraph:
        """Draw a graph on the same vertices, whose cuts approximate the true ones.

        Parameters
        ----------
        seed : int, default 0
            Another seed gives another draw from the same release. It has no effect on privacy.
        omit : float, default 0
            For the method "blocks", the share of the edges to leave out, up to 0.5. The worst
            cuts improve, but degrees and random cuts come out low by that share.
        signed : bool, default False
            For "pairs" and "flips", return every pair with its unbiased weight, even if negative.

        Returns
        -------
        SyntheticGraph
            The edges and their weights.

        Raises
        ------
        InputError
            If the method is "projection", which holds no graph.
        """
        if not isinstance(omit, Real) or not 0 <= omit <= 0.5:
            raise InputError(f"omit must be a share from 0 to 0.5, such as 0.1, not {omit!r}.")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number from 0, not {seed!r}.")
        first, second, weights = self._draw(DrawOptions(np.random.default_rng(seed), omit, signed))
        low, high = np.minimum(first, second), np.maximum(first, second)
        order = np.argsort(low * self.n_vertices + high, kind="stable")
        ends = np.column_stack([low[order], high[order]])
        return SyntheticGraph(self._public.labels(ends), weights[order])

    def __repr__(self) -> str:
        return (
            f"<Cuts of {self.n_vertices:,} vertices, by {self.method}: {self.statement.guarantee}>"
        )

    @cached_property
    def _public(self) -> Vertices:
        return Vertices(self.n_vertices, self.vertices)

    def _well_formed(self) -> bool:
        raise NotImplementedError

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        raise NotImplementedError

    def _draw(self, options: DrawOptions) -> Drawn:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EdgeList(Cuts):
    """A release that is itself a sparse graph: the positions of its edges' ends, and weights."""

    ends: Ints
    weights: Floats

    def _well_formed(self) -> bool:
        inside = ((self.ends >= 0) & (self.ends < self.n_vertices)).all()
        return bool(inside) and self.ends.shape == (*self.weights.shape, 2) and self.ends.ndim == 2

    def _crossings(self, first: Flags, second: Flags) -> Floats:
        """How often each edge counts: 0, 1 or 2 times."""
        low, high = self.ends.T
        return (first[low] & second[high]).astype(np.float64) + (first[high] & second[low])

    def _draw(self, options: DrawOptions) -> Drawn:
        return self.ends[:, 0], self.ends[:, 1], self.weights


def pairs_between(first: Flags, second: Flags) -> int:
    """A pair within both sets counts twice."""
    return int(first.sum()) * int(second.sum()) - int((first & second).sum())


def members(vertices: Vertices, chosen: Iterable[Any], what: str) -> Flags:
    """A list of vertices or, if they are numbered from 0, a flag for each, as flags."""
    typed = getattr(getattr(chosen, "dtype", None), "kind", "") == "b"
    if typed or (
        isinstance(chosen, list | tuple) and chosen and type(chosen[0]) in (bool, np.bool_)
    ):
        if vertices.names is not None:
            raise InputError(f"{what} must be a list of the vertices' names, and not flags.")
        if np.shape(flags := np.asarray(chosen, np.bool_)) != (vertices.count,):
            raise InputError(f"{what} must be a list of vertices, or one flag for each of them.")
        return flags
    flags = np.zeros(vertices.count, np.bool_)
    flags[vertices.listed(chosen, what)] = True
    return flags
