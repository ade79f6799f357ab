"""What the people lose under a choice of sites: their mean cost, or the share beyond a radius.

A choice is the rows of a `CostTable` that it opens, and an opening is its relaxation: a number
from 0 to 1 for each offered row.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from privopt.numerics.arrays import Floats, Ints, Singles
from privopt.numerics.compiling import kernel
from privopt.siting.search.discrete import CostTable
from privopt.siting.search.min_cost_flow import solve_transport


@dataclass(frozen=True, eq=False)
class Loss:
    """Σ weight · score. A cost scores itself or, given a radius, 1 if it is beyond that.

    No score passes `ceiling`, which is the score of somebody whom no site serves. With `limits`,
    one for each row, people are shared out at the least loss. Otherwise each goes to the nearest.
    """

    table: CostTable
    weights: Floats
    radius: float | None = None
    ceiling: float = 1.0
    limits: Floats | None = None
    _shared: dict[bytes, tuple[float, Floats]] = field(default_factory=dict, init=False)

    def scores(self, costs: Singles) -> Singles:
        if self.radius is None:
            return np.minimum(costs, np.float32(self.ceiling))
        return (costs > self.radius).astype(np.float32)

    @cached_property
    def fallback(self) -> Singles:
        """Each point's score if only the held sites are open."""
        return self.scores(self.table.costs[self.table.offered :].min(axis=0, initial=np.inf))

    def paid(self, chosen: Ints) -> Floats:
        """Each point's part of the loss, leaving the limits aside."""
        nearest = self.scores(self.table.costs[chosen].min(axis=0, initial=np.inf))
        return self.weights * np.minimum(nearest, self.fallback)

    def of(self, chosen: Ints) -> float:
        if self.limits is None:
            return float(self.paid(chosen).sum())
        return self._share_out(self.table.opening(chosen))[0]

    def exchanges(self, chosen: Ints) -> Floats:
        """The loss after closing each chosen row, or none, and opening each offered row, or none.

        Under limits these are lower bounds.
        """
        table, radius = self.table, -1.0 if self.radius is None else self.radius
        losses = _exchanges(
            table.costs[: table.offered], self.fallback, self.weights, chosen, radius
        )
        if self.limits is None:
            return losses
        level, savings = self.capacity_cut(table.opening(chosen))
        return np.maximum(losses, level - exchanged_totals(savings, chosen))

    def thresholds(self, opening: Floats, prices: Floats | None = None) -> Floats:
        """For each point, the score at which part-open sites, the best first, add up to one."""
        rows, parts = self._open(opening)
        near = self._padded_scores(rows).T + (0.0 if prices is None else np.append(prices, 0.0))
        order = np.argsort(near, axis=1)
        last = (np.cumsum(np.append(parts, 1.0)[order], axis=1)[:, :-1] < 1 - 1e-7).sum(axis=1)
        points = np.arange(len(near))
        return near[points, order[points, last]].astype(np.float64)

    def capacity_cut(self, opening: Floats) -> tuple[float, Floats]:
        """A level and slopes such that any opening y loses at least level - slopes · y.

        For any thresholds up to the ceiling, the loss is at least Σ weight · threshold less what
        the open sites could save, each taking the people whose threshold is farthest above their
        score until it is full. These thresholds make that exact at a whole `opening`.
        """
        assert self.limits is not None
        thresholds = self.thresholds(opening, self._share_out(opening)[1])
        savings = np.empty(len(self.limits))
        for site, (costs, limit) in enumerate(zip(self.table.costs, self.limits, strict=True)):
            gains = thresholds - self.scores(costs)
            gaining = np.flatnonzero(gains > 0)
            order = gaining[np.argsort(-gains[gaining])]
            taken = np.minimum(np.cumsum(self.weights[order]), limit)
            taken[1:] -= taken[:-1].copy()
            savings[site] = taken @ gains[order]
        offered = self.table.offered
        return float(self.weights @ thresholds - savings[offered:].sum()), savings[:offered]

    def _open(self, opening: Floats) -> tuple[Ints, Floats]:
        parts = np.append(opening, np.ones(len(self.table.costs) - len(opening)))
        rows = np.flatnonzero(parts > 1e-9)
        return rows, parts[rows]

    def _padded_scores(self, rows: Ints) -> Singles:
        """The rows' scores, and one more row for going unserved."""
        unserved = np.full((1, len(self.weights)), np.inf, np.float32)
        return self.scores(np.vstack([self.table.costs[rows], unserved]))

    def _share_out(self, opening: Floats) -> tuple[float, Floats]:
        """The least loss and the open rows' prices, which are remembered."""
        assert self.limits is not None
        if (key := opening.tobytes()) in self._shared:
            return self._shared[key]
        rows, parts = self._open(opening)
        scores, weights = self._padded_scores(rows), self.weights
        if self.radius is not None:
            # Points within reach of the same sites are alike, and the flow is far quicker on few.
            packed = np.ascontiguousarray(np.packbits(scores > 0, axis=0).T)
            keys = packed.view(f"V{packed.shape[1]}").ravel()
            _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
            scores, weights = scores[:, firsts], np.bincount(kinds, weights).astype(np.float64)
        limits = np.append(np.minimum(self.limits[rows], 1.0) * parts, 1.0)
        flow = solve_transport(scores, weights, limits)
        return self._shared.setdefault(key, (flow.cost, flow.prices[:-1]))


def exchanged_totals(values: Floats, chosen: Ints) -> Floats:
    """The sum of the open rows' values after each exchange, laid out as in `Loss.exchanges`."""
    return values[chosen].sum() - np.append(values[chosen], 0.0)[:, None] + np.append(values, 0.0)


@kernel
def _exchanges(
    costs: Singles, fallback: Singles, weights: Floats, chosen: Ints, radius: float
) -> Floats:
    """One pass, from each point's best and second best score. A negative radius is none."""
    offered, count = costs.shape
    k = len(chosen)
    nearest, least, second = np.full(count, k), fallback.copy(), fallback.copy()
    for slot in range(k):
        for point in range(count):
            cost = costs[chosen[slot], point]
            score = cost if radius < 0 else np.float32(cost > radius)
            second[point] = min(second[point], max(score, least[point]))
            if score < least[point]:
                nearest[point], least[point] = slot, score
    losses = np.zeros((offered + 1, k + 1))
    for row in range(offered + 1):
        total = 0.0
        for point in range(count):
            cost = costs[row, point] if row < offered else np.float32(np.inf)
            score = cost if radius < 0 else np.float32(cost > radius)
            best = np.float64(min(score, least[point]))
            total += weights[point] * best
            losses[row, nearest[point]] += weights[point] * (min(score, second[point]) - best)
        for slot in range(k + 1):
            losses[row, slot] += total
    return losses.T
