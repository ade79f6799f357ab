"""Coresets with given points, and slow, plain answers to check the solvers against."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import privopt as po
from privopt.siting.summary import Summary

SQUARE = po.Box([0, 0], [10, 10])
OBJECTIVES = {
    "median": {},
    "means": {},
    "coverage": {"radius": 2.0},
    "center": {"quantile": 0.8},
}


@dataclass
class GivenPoints:
    domain: object
    points: np.ndarray
    weights: np.ndarray

    simulated_noise, simulated_draws, counts_origins, basis = None, (), False, ""
    counted = "people"

    origin_list, origin_rows, origin_people = (
        Summary.origin_list,
        Summary.origin_rows,
        Summary.origin_people,
    )
    origin_mean, origin_total = Summary.origin_mean, Summary.origin_total
    group_weights = Summary.group_weights

    def count(self):
        return po.Estimate(*[float(self.weights.sum())] * 3)

    def load_ends(self, sites, loads):
        return loads, loads

    def weighted_points(self):
        return self.points, self.weights

    def estimate(self, question):
        scores = question.scores(self.domain.embed(self.points))
        value = float(np.average(scores, weights=self.weights + 1e-300))
        return po.Estimate(value, value, value)


def coreset_of(points, weights=None, domain=SQUARE):
    points = np.array(points, dtype=float)
    weights = np.ones(len(points)) if weights is None else np.array(weights, dtype=float)
    return po.Coreset(GivenPoints(domain, points, weights), None, None)


def scattered(seed, points=40, candidates=9):
    """A coreset in the square, candidates, and two existing sites."""
    rng = np.random.default_rng(seed)
    coreset = coreset_of(rng.uniform(0, 10, (points, 2)), rng.uniform(1, 50, points))
    return coreset, rng.uniform(0, 10, (candidates, 2)), rng.uniform(0, 10, (2, 2))


def cost_of(trips, weights, objective, radius=None, quantile=None):
    if objective == "center":
        return np.quantile(trips, quantile, weights=weights, method="inverted_cdf")
    scores = {"median": trips, "means": trips**2}.get(objective)
    return np.average(trips > radius if scores is None else scores, weights=weights)


def cost_at(coreset, sites, objective="median", **goal):
    return cost_of(cdist(coreset.points, sites).min(axis=1), coreset.weights, objective, **goal)


def every_choice(candidates, k, existing=0):
    """Columns of a table that lists the candidates, then the existing sites."""
    held = range(candidates, candidates + existing)
    return [[*choice, *held] for choice in combinations(range(candidates), k)]


def shared_out(costs, weights, limits):
    """The least mean cost under capacities, by linear programming. `costs` is (points, sites)."""
    points, sites = costs.shape
    result = linprog(
        costs.ravel(),
        A_ub=np.tile(np.eye(sites), points),
        b_ub=np.minimum(limits, weights.sum()),
        A_eq=np.repeat(np.eye(points), sites, axis=1),
        b_eq=weights,
    )
    return result.fun / weights.sum() if result.success else np.inf
