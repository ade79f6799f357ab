"""A private range tree: how people are spread over the numbered steps of a line.

A level of the tree counts disjoint runs of steps, and the levels divide `share` between them. Which
runs a level counts follows from the noisy level above.
"""

import math
from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter

MOST_CHILDREN = 8
# A run is opened if it holds this many deviations of people.
WORTH_OPENING = 4.0


@dataclass(frozen=True)
class RunCounts:
    """Publishable: `people[i]` are on the steps from `edges[i]` up to `edges[i + 1]`."""

    edges: Ints
    people: Floats

    def quantiles(self, levels: Floats) -> Floats:
        """Positions in steps, taking people to be even within each run."""
        return np.interp(levels * self.people.sum(), self._running, self.edges)

    def below(self, positions: Floats | Ints) -> Floats:
        return np.interp(positions, self.edges, self._running)

    @property
    def _running(self) -> Floats:
        return np.r_[0, np.cumsum(self.people)]


def range_tree(
    exact: Exact, meter: Meter, what: str, share: float, people: float, finest: float
) -> RunCounts:
    """Divide a positive, noisy number of `people` between the steps, whose weights are `exact`.

    A run with less than the part `finest` of the people is left whole.
    """
    (size,) = exact.shape
    levels = max(math.ceil(math.log(size, MOST_CHILDREN)), 1)
    fractions = np.linspace(0, 1, math.ceil(size ** (1 / levels)) + 1)
    edges, held, opened = np.array([0, size]), np.array([people]), np.array([True])
    for _ in range(levels):
        offsets = np.rint(np.diff(edges)[opened, None] * fractions).astype(np.int64)
        cuts = edges[:-1][opened, None] + offsets
        real = np.diff(cuts) > 0
        children = cuts[:, :-1][real]
        starts = np.r_[edges[:-1][~opened], children]
        order = np.argsort(starts)
        edges = np.r_[starts[order], size]
        runs = exact.merged(edges[:-1])[np.searchsorted(edges, children)]
        noisy = meter.noisy(what, runs, share=share / levels)
        counts = np.full(real.shape, -np.inf)
        counts[real] = noisy.values
        held = np.r_[held[~opened], _nearest_division(counts, held[opened])[real]][order]
        fewest = max(WORTH_OPENING * noisy.deviation, finest * people)
        opened = (held > fewest) & (np.diff(edges) > 1)
        if not opened.any():
            break
    return RunCounts(edges, held)


def _nearest_division(counts: Floats, totals: Floats) -> Floats:
    """The non-negative rows nearest to `counts` that add up to `totals`."""
    running = np.cumsum(-np.sort(-counts), axis=1) - totals[:, None]
    cut = (running / np.arange(1, counts.shape[1] + 1)).max(axis=1)
    return np.maximum(counts - cut[:, None], 0)
