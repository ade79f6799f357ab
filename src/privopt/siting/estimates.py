"""Estimates, with intervals, for placements that are given."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Self

import numpy as np

from privopt.data.domains import Domain
from privopt.data.region import Region
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, Estimates
from privopt.siting.cost_query import Question, assign
from privopt.siting.objective import Objective
from privopt.siting.optimism import Trial
from privopt.siting.summary import Summary

# A quantile is found to this share of itself, which is far inside its interval.
QUANTILE_PRECISION = 2e-4


class Comparison(Estimate):
    """The cost of placement a minus that of placement b. Made by `Coreset.compare`.

    A mean leaves out the people who can reach no site, so a placement could lower its mean by
    reaching fewer people. A placement that may reach fewer is therefore never called better.

    Attributes
    ----------
    value : float
        The estimated difference. It is negative if a has the lower cost.
    low, high : float
        The ends of its 95% interval.
    verdict : str
        "a is better" or "b is better"; "too close to call" if the interval includes 0; or
        "no interval" if the release cannot give one. Where routes are missing it may also be
        "a reaches more people", "b reaches more people" or "they reach different people".
    unreachable : Estimate
        When means are compared, the share of people who can reach no site of a, minus that of b.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(5, 1, (5000, 2))
    >>> cs = po.coreset(homes, domain=po.Box([0, 0], [10, 10]), epsilon=1, delta=1e-6)
    >>> difference = cs.compare([[5, 5]], [[8, 8]])
    >>> difference.high < 0, difference.verdict
    (True, 'a is better')
    """

    unreachable = Estimate(0.0, 0.0, 0.0)

    @classmethod
    def unpaired(cls, a: Estimate, b: Estimate) -> Self:
        """Adding the two margins allows for any correlation between the errors.

        :meta private:
        """
        return cls(a.value - b.value, a.low - b.high, a.high - b.low)

    @property
    def verdict(self) -> str:
        _, fewest, most = self.unreachable
        if self.high < 0 and most <= 0:
            return "a is better"
        if self.low > 0 and fewest >= 0:
            return "b is better"
        if most < 0 or fewest > 0:
            return f"{'a' if most < 0 else 'b'} reaches more people"
        if self.high < 0 or self.low > 0:
            return "they reach different people"
        return "no interval" if math.isnan(self.low + self.high) else "too close to call"

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, verdict={self.verdict!r})"


def estimate_coverage(
    summary: Summary, sites: Floats, radius: float | None, trial: Trial | None = None
) -> Estimate:
    return _estimate(summary, Question(summary.domain, sites, radius=radius), trial)


def estimate_cost(
    summary: Summary, sites: Floats, objective: Objective, trial: Trial | None = None
) -> Estimate:
    if objective.quantile is not None:
        return _estimate_quantile(summary, sites, objective.quantile, trial)
    if objective.radius is not None:
        value, low, high = estimate_coverage(summary, sites, objective.radius, trial)
        return Estimate(1 - value, 1 - high, 1 - low)
    return _estimate(summary, Question(summary.domain, sites, objective.power), trial)


def estimate_difference(
    summary: Summary,
    a: Floats,
    b: Floats,
    objective: Objective,
    trials: tuple[Trial | None, Trial | None] = (None, None),
) -> Comparison:
    if objective.quantile is not None:
        # A quantile is no mean over people, so it cannot be paired.
        cost_a = estimate_cost(summary, a, objective, trials[0])
        return Comparison.unpaired(cost_a, estimate_cost(summary, b, objective, trials[1]))
    if objective.radius is not None:
        # Those whom a misses, less those whom b misses, are b's coverage less a's.
        a, b, trials = b, a, trials[::-1]
    question = Question(summary.domain, a, objective.power, objective.radius, rival=b)
    return Comparison(*_estimate(summary, question, *trials))


def estimate_loads(summary: Summary, sites: Floats, trial: Trial | None = None) -> Estimates:
    points, weights = summary.weighted_points()
    embedded = summary.domain.embed(points)

    def nearest(each: Floats) -> Ints:
        return assign(summary.domain, embedded, each)[0].astype(np.int64)

    loads = np.bincount(nearest(sites), weights, len(sites)).astype(np.float64)
    found = Estimates(loads, *summary.load_ends(sites, loads))
    return trial.lowered(summary, found, map(nearest, trial.sites)) if trial else found


def _estimate(
    summary: Summary, question: Question, own: Trial | None, rival: Trial | None = None
) -> Estimate:
    """The summary's own interval, widened by the optimism of sites that were chosen from it."""

    def reruns(trial: Trial) -> Iterator[Floats]:
        embedded = summary.domain.embed(summary.weighted_points()[0])
        for sites in trial.sites:
            yield replace(question, sites=sites, rival=None).scores(embedded)

    value, low, high = summary.estimate(question)
    if not question.is_tie:
        for trial, sign in (own, 1), (rival, -1):
            shift = sign * trial.optimism(summary, reruns(trial)) if trial else 0.0
            low, high = low + min(shift, 0), high + max(shift, 0)
    return Estimate(*np.clip([value, low, high], *question.score_range()).tolist())


def _estimate_quantile(
    summary: Summary, sites: Floats, quantile: float, trial: Trial | None
) -> Estimate:
    """The radii at which the coverage, and each end of its interval, reach the quantile.

    The true radius covers exactly that share, so it lies between the outer two whenever the
    interval for its own coverage holds.
    """
    coverage = cache(lambda radius: estimate_coverage(summary, sites, radius, trial))
    reach = _search_radius(summary.domain, sites)
    value = _first_radius(lambda radius: coverage(radius).value >= quantile, reach)
    low = _first_radius(lambda radius: coverage(radius).high >= quantile, reach)
    high = _first_radius(lambda radius: coverage(radius).low >= quantile, reach)
    return Estimate(value[1], min(low[0], value[1]), max(high[1], value[1]))


def _first_radius(reaches: Callable[[float], bool], reach: float) -> tuple[float, float]:
    """Bracket the least radius that reaches, by bisection on a logarithmic scale."""
    low, high = (least := reach * 1e-9), reach
    while high > low * (1 + QUANTILE_PRECISION):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return (low if low > least else 0.0), high


def _search_radius(domain: Domain, sites: Floats) -> float:
    """A radius that covers the whole domain. On a Region it is far below `farthest`."""
    to_center = float(assign(domain, domain.embed(domain.center[None]), sites)[1][0])
    if isinstance(domain, Region):
        across = domain.degree_length * float((domain.half_widths / domain.scale).sum())
        return min(to_center + across, np.pi * domain.earth_radius)
    return to_center + domain.unit_radius / float(domain.scale.min())
