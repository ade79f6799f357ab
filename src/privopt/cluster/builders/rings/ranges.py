"""A private range tree: how people are spread over the numbered steps of a line.

Neighbours: one person added or removed. Each row is on one step, and a level of the tree counts
disjoint runs of steps, so each level has sensitivity UNIT in L1 and L2 (see
data/sources/source.py). The levels divide `share` between them. Which runs a level counts follows
from the noisy level above.
"""

import math
from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter

MOST_CHILDREN = 8
# A run is opened if it holds this many deviations of people.
WORTH_OPENING = 4.0


@dataclass(frozen=True)
class Spread:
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
    exact: Ints, meter: Meter, what: str, share: float, people: float, finest: float
) -> Spread:
    """Divide a positive, noisy number of `people` between the steps, whose weights are `exact`.

    A run with less than the part `finest` of the people is left whole.
    """
    levels = max(math.ceil(math.log(len(exact), MOST_CHILDREN)), 1)
    fractions = np.linspace(0, 1, math.ceil(len(exact) ** (1 / levels)) + 1)
    running = np.r_[0, np.cumsum(exact)]
    edges, held, opened = np.array([0, len(exact)]), np.array([people]), np.array([True])
    for _ in range(levels):
        offsets = np.rint(np.diff(edges)[opened, None] * fractions).astype(np.int64)
        cuts = edges[:-1][opened, None] + offsets
        real = np.diff(cuts) > 0
        noisy = meter.noisy(
            what, np.diff(running[cuts])[real], sensitivity=UNIT, share=share / levels
        )
        counts = np.full(real.shape, -np.inf)
        counts[real] = noisy.values
        starts = np.r_[edges[:-1][~opened], cuts[:, :-1][real]]
        order = np.argsort(starts)
        held = np.r_[held[~opened], _nearest_division(counts, held[opened])[real]][order]
        edges = np.r_[starts[order], len(exact)]
        opened = (held > max(WORTH_OPENING * noisy.deviation, finest * people)) & (
            np.diff(edges) > 1
        )
        if not opened.any():
            break
    return Spread(edges, held)


def _nearest_division(counts: Floats, totals: Floats) -> Floats:
    """The non-negative rows nearest to `counts` that add up to `totals`."""
    running = np.cumsum(-np.sort(-counts), axis=1) - totals[:, None]
    cut = (running / np.arange(1, counts.shape[1] + 1)).max(axis=1)
    return np.maximum(counts - cut[:, None], 0)
