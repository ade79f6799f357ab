"""Cuts and synthetic graphs from a block model.

Vertex i of block a and vertex j of block b are joined by links[i, b] · links[j, a] / M[a, b], where
M is the weight between the blocks. No theorem bounds its error, so the intervals rest on the noisy
degrees alone, and are wide.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from privopt.graph.cut_methods.result import Cuts, Drawn, DrawOptions, pairs_between
from privopt.numerics.arrays import Flags, Floats, Ints, Singles
from privopt.numerics.estimate import Estimate, interval

REWIRING_ROUNDS = 15


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BlockModel(Cuts):
    """Each vertex's block, its estimated weight to every block, and its noisy degree."""

    blocks: Ints
    links: Singles
    degrees: Floats
    deviation: float
    laplace: bool
    n_edges: float

    KIND = "graph-blocks"

    def _well_formed(self) -> bool:
        return (
            self.blocks.shape == self.degrees.shape == self.links.shape[:-1] == (self.n_vertices,)
            and 0 <= self.blocks.min() <= self.blocks.max() < self.links.shape[1] <= 2**10
            and bool(np.isfinite(self.links).all() and (self.links >= 0).all())
        )

    @cached_property
    def _between(self) -> Floats:
        """M, which counts the weight within a block twice. Empty blocks have none."""
        sums = by_block(self.links, self.blocks)
        return np.minimum(sums, sums.T)

    def _cut(self, first: Flags, second: Flags) -> Estimate:
        out, back = (by_block(self.links[side], self.blocks[side]) for side in (first, second))
        value = (out * back.T / np.maximum(self._between, 1e-9)).sum()
        # The edges at either set bound the cut. Those that lead elsewhere fill at most every pair.
        side, rest = (first, ~second) if first.sum() <= second.sum() else (second, ~first)
        noise = self.deviation * math.sqrt(side.sum())
        volume = interval(self.degrees[side].sum(), noise, self.laplace)
        elsewhere = pairs_between(side, rest)
        low = volume.low - elsewhere if not (self.weighted and elsewhere) else 0
        return Estimate(value, low, volume.high)

    def _draw(self, options: DrawOptions) -> Drawn:
        """Give each vertex its share of the ends between two blocks, and pair them at random."""
        between = self._between * (1 - options.omit)
        unit = 1.0
        if self.weighted:
            unit = max(between.sum() / 2 / max(self.n_edges, self.n_vertices), 1)
        members = [np.flatnonzero(self.blocks == block) for block in range(len(between))]
        parts = [np.empty((2, 0), np.int64)]
        for one, other in combinations_with_replacement(range(len(between)), 2):
            wanted = between[one, other] / unit / (1 + (one == other))
            most = len(members[one]) * len(members[other])
            if not (
                count := int(min(wanted, wanted if self.weighted else most) + options.rng.random())
            ):
                continue
            if one == other:
                ends = self._ends(members[one], one, 2 * count, options.rng).reshape(2, -1)
            else:
                sides = ((members[one], other), (members[other], one))
                ends = np.array([self._ends(*side, count, options.rng) for side in sides])
            if not self.weighted:
                _rewire(ends, self.n_vertices, options.rng)
                _scatter(ends, (members[one], members[other]), self.n_vertices, options.rng)
            parts.append(ends)
        keys = _keys(*np.hstack(parts), count=self.n_vertices)
        keys, copies = np.unique(keys[keys >= 0], return_counts=True)
        weights = copies * unit if self.weighted else np.ones(len(keys))
        low, high = np.divmod(keys, self.n_vertices)
        return low, high, weights.astype(np.float64)

    def _ends(self, members: Ints, block: int, count: int, rng: np.random.Generator) -> Ints:
        """Each member as often as its share of `count`, rounded up or down, in random order."""
        running = np.cumsum(self.links[members, block], dtype=np.float64)
        marks = np.floor(running / running[-1] * count + rng.uniform(0.001, 0.999))
        return rng.permutation(np.repeat(members, np.diff(marks, prepend=0).astype(np.int64)))


def by_block(links: NDArray[Any], blocks: Ints) -> Floats:
    """The sum of the rows in each block."""
    count = len(blocks)
    entries = np.ones(count), blocks, np.arange(count + 1)
    return sparse.csc_array(entries, shape=(links.shape[1], count)) @ links


def _keys(first: Ints, second: Ints, *, count: int) -> Ints:
    """A number for each pair, and -1 for a loop."""
    keys = np.minimum(first, second) * count + np.maximum(first, second)
    return np.where(first == second, -1, keys)


def _repeats(ends: Ints, count: int) -> tuple[Ints, Ints]:
    """Which edges are loops or repeat another, and all the keys in order."""
    keys = _keys(*ends, count=count)
    order = np.argsort(keys)
    return order[np.diff(keys[order], prepend=-1) == 0], keys[order]


def _rewire(ends: Ints, count: int, rng: np.random.Generator) -> None:
    """Swap the ends of loops and repeated pairs with other edges', which keeps every degree."""
    first, second = ends
    for _ in range(REWIRING_ROUNDS):
        bad, keys = _repeats(ends, count)
        if len(bad) <= len(keys) // 1000:
            break
        partners = rng.choice(len(keys), len(bad), replace=False)
        usable = ~np.isin(partners, bad)
        for mine, theirs in ((bad, partners), (partners, bad)):
            new = _keys(first[mine], second[theirs], count=count)
            usable &= (new >= 0) & (keys[np.searchsorted(keys, new) % len(keys)] != new)
        bad, partners = bad[usable], partners[usable]
        second[bad], second[partners] = second[partners], second[bad]


def _scatter(ends: Ints, members: tuple[Ints, Ints], count: int, rng: np.random.Generator) -> None:
    """Where no simple graph has those degrees, move the edges left over within their blocks."""
    for turn in range(REWIRING_ROUNDS):
        bad, keys = _repeats(ends, count)
        if len(bad) <= len(keys) // 100:
            break
        ends[turn % 2, bad] = rng.choice(members[turn % 2], len(bad))
