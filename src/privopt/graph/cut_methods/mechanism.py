"""What the methods for cuts measure. Neighbours differ by at most 1 in one pair's weight."""

import math
from typing import Any

import numpy as np

from privopt.graph.mechanism import EDGE, EdgePrivateGraph, sums_at
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.privacy.exact import Exact, ceiling_root
from privopt.privacy.meter import Meter
from privopt.privacy.primitives.flips import flip_bits
from privopt.privacy.primitives.high_pass import high_pass
from privopt.privacy.primitives.neighbour_counts import earlier_neighbour_counts


class CutGraph(EdgePrivateGraph):
    def pair_weights(self) -> Exact:
        """The weight of every pair, in the order of `row_starts`. An edge moves one."""
        weights = np.zeros(math.comb(self.vertices.count, 2), np.int64)
        weights[self._places()] = self._amounts()
        return Exact.proved(weights, l1=EDGE)

    def flipped_pairs(self, meter: Meter, *, share: float) -> tuple[Flags, float]:
        """Randomised response on a bit for every pair, of which an edge moves one."""
        return flip_bits(meter, math.comb(self.vertices.count, 2), self._places(), share=share)

    def heavy_edges(self, meter: Meter, *, share: float) -> tuple[Ints, Floats, float, float]:
        """The answer of `high_pass`, whose keys are low · n + high."""
        return high_pass(meter, self._keys(), self._amounts(), unit=EDGE, share=share)

    def sketch(self, width: int, salt: int) -> Exact:
        """(n, width) sums. A pair's hash picks a column and a sign s, and its ends get ±s·√w there.

        A change of at most 1 in w moves √w by at most 1, so two cells move by at most 1, whatever
        the hash.
        """
        hashes = _hashed(self._keys(), salt)
        columns, signs = hashes // 2 % width, hashes % 2 * 2 - 1
        # The product is exact, and rounding its root moves a difference by at most 1.
        roots = signs * np.sqrt(self._amounts() * float(EDGE)).astype(np.int64)
        sums = sums_at(self._edges.low * width + columns, roots, self.vertices.count * width)
        np.subtract.at(sums, self._edges.high * width + columns, roots)
        return self._sealed(sums.reshape(-1, width), cells=2, by=EDGE + 1)

    def cuts(self, sides: Flags) -> "CutWeights":
        sizes, low, high = self._amounts(), self._edges.low, self._edges.high
        return CutWeights(np.array([sizes @ (side[low] != side[high]) for side in sides], np.int64))

    def ranked(self, ranks: Ints) -> "RankedEdges":
        earlier, later = np.sort([ranks[self._edges.low], ranks[self._edges.high]], axis=0)
        return RankedEdges(earlier, later, self._amounts())

    def _keys(self) -> Ints:
        return self._edges.low * self.vertices.count + self._edges.high

    def _places(self) -> Ints:
        low, high = self._edges.low, self._edges.high
        return row_starts(self.vertices.count)[low] + high - low - 1


class CutWeights:
    """An edge moves each listed cut, and each one's error against a public answer, by at most 1."""

    def __init__(self, weights: Ints) -> None:
        self._weights = weights

    def __getitem__(self, span: slice) -> Exact:
        count = len(weights := self._weights[span])
        return Exact.proved(weights, l1=count * EDGE, l2=ceiling_root(count * EDGE**2))

    def errors(self, answers: Floats) -> Exact:
        return Exact.proved(self._errors(answers), linf=EDGE)

    def largest_error(self, answers: Floats) -> Exact:
        return Exact.proved(self._errors(answers).max(keepdims=True), l1=EDGE)

    def _errors(self, answers: Floats) -> Ints:
        return np.abs(self._weights - np.clip(answers * EDGE, 0, 2.0**61).astype(np.int64))


class RankedEdges:
    """The edges once the vertices are numbered in a public order."""

    def __init__(self, earlier: Ints, later: Ints, amounts: Ints) -> None:
        self._earlier, self._later, self._amounts = earlier, later, amounts

    def earlier_counts(self, meter: Meter, **plan: Any) -> tuple[Floats, Ints]:
        """The answer of `earlier_neighbour_counts`, whose chooser sees noisy counts alone."""
        ends = self._earlier, self._later
        return earlier_neighbour_counts(meter, ends, self._amounts, unit=EDGE, **plan)

    def between_blocks(self, blocks: Ints, width: int) -> Exact:
        """The weight by the later end's block, and then the earlier end's."""
        return self._table(blocks[self._later], blocks[self._earlier], width, width)

    def later_counts(self, blocks: Ints, width: int) -> Exact:
        """Each vertex's weight to later vertices, by their block."""
        return self._table(self._earlier, blocks[self._later], len(blocks), width)

    def _table(self, rows: Ints, columns: Ints, height: int, width: int) -> Exact:
        """An edge's cell follows from its own ends, so it moves one sum by at most 1."""
        sums = sums_at(rows * width + columns, self._amounts, height * width)
        return Exact.proved(sums.reshape(height, width), l1=EDGE)


def row_starts(count: int) -> Ints:
    """Where each vertex's pairs with later vertices begin, and then the number of pairs."""
    return np.append(0, np.cumsum(np.arange(count - 1, -1, -1)))


def _hashed(keys: Ints, salt: int) -> Ints:
    """32 well-mixed bits for each key, from that key alone, by SplitMix64's finaliser."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.int64)
