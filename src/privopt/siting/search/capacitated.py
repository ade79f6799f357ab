"""Searching for sites with capacities, among candidates or anywhere.

Every trial has to share the people out again, so the search runs on a sample of the coreset and
only its best results are finished on the whole.
"""

from dataclasses import dataclass, replace

import numpy as np

from privopt.numerics.arrays import Floats, Ints, Singles
from privopt.siting.search.geometry import distances, moved_inside, recentre
from privopt.siting.search.min_cost_flow import DUST, Transport, solve_transport
from privopt.siting.search.problem import EVERYONE, Problem

SAMPLE = 1000
SAMPLE_PER_SITE = 15
# Pairs of a site and a point that a search may share out, over all its trials.
WORK = 2e7
MAX_SHAKES = 80
FINALISTS = 3
TRIALS_PER_SITE = 3
MAX_TURNS = 100
MAX_STEPS = 60
SEARCH_TOLERANCE = 5e-4
FINAL_TOLERANCE = 2e-5


def _sample(shares: Floats, sites: int) -> tuple[Ints, Floats]:
    """Points taken at even steps of weight, which spreads them evenly, and their new shares."""
    size = max(SAMPLE, SAMPLE_PER_SITE * sites)
    if len(shares) <= size:
        return np.arange(len(shares)), shares
    picks = np.searchsorted(np.cumsum(shares), (np.arange(size) + 0.5) / size)
    rows, repeats = np.unique(picks, return_counts=True)
    return rows, repeats / size


def _shake(flow: Transport, k: int, rng: np.random.Generator) -> tuple[int, int]:
    """A new site, likely one with room, and a point to move it to, likely where prices are high."""
    strain = (flow.prices + flow.cost + 1e-300) @ flow.flows
    slot = np.argmin(flow.prices[:k] + 4 * flow.cost * rng.random(k))
    return int(slot), int(rng.choice(len(strain), p=strain / strain.sum()))


@dataclass(frozen=True)
class CapacitatedTable:
    """Rows of `costs` and `limits` past the first `offered` are sites that are always open."""

    costs: Singles
    shares: Floats
    limits: Floats
    offered: int

    def search(self, starts: list[Ints], rng: np.random.Generator) -> Ints:
        """A choice that holds everyone, and is no worse than any of the starts that does."""
        starts, k = [self._with_room(start) for start in starts], len(starts[0])
        rows, shares = _sample(self.shares, k)
        sample = replace(self, costs=self.costs[:, rows], shares=shares)
        found = [sample.relocate(start, sample.assign(start)) for start in starts]
        per_descent = 3 * len(rows) * (k + self.offered / 30)
        for shake in range(min(MAX_SHAKES, int(WORK / per_descent)) if k < self.offered else 0):
            chosen, flow = min(found, key=lambda each: each[1].cost)
            chosen = chosen.copy()
            for _ in range(1 + shake % 2):
                slot, point = _shake(flow, k, rng)
                nearness = sample.costs[: self.offered, point].copy()
                nearness[chosen] = np.inf
                chosen[slot] = np.argmin(nearness)
            chosen = self._with_room(chosen)
            found.append(sample.relocate(chosen, sample.assign(chosen, flow.prices)))
        found.append(sample.descend(min(found, key=lambda each: each[1].cost)[0]))
        distinct = {frozenset(chosen.tolist()): (chosen, flow) for chosen, flow in found}
        finalists = sorted(distinct.values(), key=lambda each: each[1].cost)[:FINALISTS]
        finalists += [(start, sample.assign(start)) for start in starts]
        finished = [
            self.relocate(chosen, self.assign(chosen, flow.prices)) for chosen, flow in finalists
        ]
        return min(finished, key=lambda each: each[1].cost)[0]

    def assign(self, chosen: Ints, prices: Floats | None = None) -> Transport:
        rows = self.rows(chosen)
        return solve_transport(self.costs[rows], self.shares, self.limits[rows], prices)

    def holds_everyone(self, chosen: Ints) -> bool:
        return self.limits[self.rows(chosen)].sum() >= EVERYONE

    def rows(self, chosen: Ints) -> Ints:
        return np.append(chosen, np.arange(self.offered, len(self.costs)))

    def _with_room(self, chosen: Ints) -> Ints:
        """Exchange the smallest sites for the largest until everyone fits."""
        chosen = chosen.copy()
        for candidate in np.argsort(-self.limits[: self.offered]):
            if self.holds_everyone(chosen):
                break
            if candidate not in chosen:
                chosen[np.argmin(self.limits[chosen])] = candidate
        return chosen

    def descend(self, chosen: Ints) -> tuple[Ints, Transport]:
        (chosen, best), idle = self.relocate(chosen, self.assign(chosen)), 0
        for turn in range(max(len(chosen), MAX_TURNS)):
            slot, idle = turn % len(chosen), idle + 1
            if idle > len(chosen):
                break
            for candidate in self._promising(chosen, slot, best):
                trial = chosen.copy()
                trial[slot] = candidate
                flow = self.assign(trial, best.prices)
                if flow.cost < best.cost:
                    (chosen, best), idle = self.relocate(trial, flow), 0
                    break
        return chosen, best

    def relocate(self, chosen: Ints, best: Transport) -> tuple[Ints, Transport]:
        """Move every site to the best candidate that can hold its present people, and repeat."""
        for _ in range(MAX_STEPS):
            flows, trial = best.flows[: len(chosen)], chosen.copy()
            totals = flows.astype(np.float32) @ self.costs[: self.offered].T
            totals[flows.sum(axis=1)[:, None] > self.limits[: self.offered] + DUST] = np.inf
            for slot, options in enumerate(totals):
                options[np.delete(trial, slot)] = np.inf
                if options.min() < options[trial[slot]]:
                    trial[slot] = np.argmin(options)
            if (trial == chosen).all() or not self.holds_everyone(trial):
                break
            flow = self.assign(trial, best.prices)
            if flow.cost >= best.cost:
                break
            chosen, best = trial, flow
        return chosen, best

    def _promising(self, chosen: Ints, slot: int, now: Transport) -> Ints:
        """The candidates with the lowest Lagrangian bounds on the cost if they took the slot."""
        others, prices = np.delete(self.rows(chosen), slot), np.delete(now.prices, slot)
        limits, offers = np.minimum(self.limits, 1.0), self.costs[: self.offered]
        elsewhere = (self.costs[others] + prices[:, None]).min(axis=0, initial=1e35)
        bounds = np.full(self.offered, -np.inf)
        for price in {0.0, float(now.prices[slot])}:
            paid = np.minimum(offers, (elsewhere - price).astype(np.float32))
            total = paid @ self.shares.astype(np.float32) - prices @ limits[others]
            bounds = np.maximum(bounds, total + price * (1 - limits[: self.offered]))
        bounds[chosen] = np.inf
        bounds[limits[others].sum() + limits[: self.offered] < EVERYONE] = np.inf
        best = np.argsort(bounds)[:TRIALS_PER_SITE]
        return best[bounds[best] < now.cost]


def assign_places(problem: Problem, sites: Floats, prices: Floats | None = None) -> Transport:
    """Share the people out among these embedded new sites, then the existing ones."""
    everywhere = np.vstack([sites, problem.domain.embed(problem.existing)])
    costs = distances(problem.domain, everywhere, problem.points) ** problem.objective.power
    limits = np.append(np.resize(problem.capacity, len(sites)), problem.existing_capacity)
    return solve_transport(costs, problem.shares, limits, prices)


def search_places(problem: Problem, starts: list[Floats], rng: np.random.Generator) -> Floats:
    """Embedded sites that cost no more than any of the starts."""
    k = len(starts[0])
    sites_in_all = k + len(problem.existing)
    rows, shares = _sample(problem.shares, sites_in_all)
    sample = replace(problem, points=problem.points[rows], shares=shares)
    found = [_alternate(sample, start, None, SEARCH_TOLERANCE) for start in starts]
    per_descent = 10 * len(rows) * (sites_in_all + 4 * problem.points.shape[1])
    for _ in range(min(MAX_SHAKES, int(WORK / per_descent))):
        sites, flow = min(found, key=lambda each: each[1].cost)
        sites, (slot, point) = sites.copy(), _shake(flow, k, rng)
        sites[slot] = moved_inside(problem.domain, sample.points[[point]])[0]
        found.append(_alternate(sample, sites, flow.prices, SEARCH_TOLERANCE))
    sites, flow = min(found, key=lambda each: each[1].cost)
    finished = [_alternate(problem, sites, flow.prices, FINAL_TOLERANCE)]
    finished += [
        (start, assign_places(problem, start, assign_places(sample, start).prices))
        for start in starts
    ]
    return min(finished, key=lambda each: each[1].cost)[0]


def _alternate(
    problem: Problem, sites: Floats, prices: Floats | None, tolerance: float
) -> tuple[Floats, Transport]:
    """Share the people out and recentre the sites, in turns."""
    best = assign_places(problem, sites, prices)
    for _ in range(MAX_STEPS):
        labels, rows = np.nonzero(best.flows)
        served = problem.points[rows], best.flows[labels, rows], labels
        moved = recentre(problem.domain, sites, *served, problem.objective.power)
        flow = assign_places(problem, moved, best.prices)
        if flow.cost >= best.cost * (1 - tolerance):
            break
        sites, best = moved, flow
    return sites, best
