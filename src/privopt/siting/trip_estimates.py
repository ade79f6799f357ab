"""Estimates, with intervals, for trips from origins. Each is linear in the origins' people."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, Estimates
from privopt.siting.estimates import Comparison
from privopt.siting.objective import Objective
from privopt.siting.summary import Summary
from privopt.siting.trips import NoMeanError, Trips

# Each origin's score, and the share of its people that the mean is over.
Score = Callable[[Trips], tuple[Floats, Floats]]


def cost(summary: Summary, trips: Trips, objective: Objective) -> Estimate:
    if objective.quantile is not None:
        return _quantile(summary, trips, objective.quantile)
    return _mean(summary, _score(objective), trips)


def coverage(summary: Summary, trips: Trips, radius: float) -> Estimate:
    return _mean(summary, _of_everybody(lambda each: each.within(radius)), trips)


def unreachable(summary: Summary, trips: Trips | None, rival: Trips | None = None) -> Estimate:
    """The share of people who can reach no site, less that share under any rival."""
    if trips is None or not (trips.unreachable.any() or (rival and rival.unreachable.any())):
        return Estimate(0.0, 0.0, 0.0)
    return _mean(summary, _of_everybody(lambda each: each.unreachable), trips, rival)


def difference(summary: Summary, a: Trips, b: Trips, objective: Objective) -> Comparison:
    same_people = np.array_equal(a.served, b.served)
    if objective.radius is not None or (objective.is_mean_distance and same_people):
        comparison = Comparison(*_mean(summary, _score(objective), a, b))
    else:
        comparison = Comparison.unpaired(cost(summary, a, objective), cost(summary, b, objective))
    if objective.is_mean_distance and not same_people:
        comparison.unreachable = unreachable(summary, a, b)
    return comparison


def nearer(summary: Summary, trips: Trips, rival: Trips) -> Estimate:
    """The share of people whose trip is shorter than under the rival."""
    own = _of_everybody(lambda each: each.shorter_than(rival))
    against = _of_everybody(trips.shorter_than)
    return _interval(summary, *own(trips), [(own, trips, 1), (against, rival, 1)])


def loads(summary: Summary, trips: Trips, count: int) -> Estimates:
    values = trips.loads(summary.origin_people(), count)
    ends = [summary.origin_total(value, trips.to_site(site)) for site, value in enumerate(values)]
    found = Estimates(*np.array(ends).T)
    runs = (each.main_sites()[summary.origin_rows()] for each in trips.reruns)
    return trips.trial.lowered(summary, found, runs) if trips.trial else found


def _score(objective: Objective) -> Score:
    if (radius := objective.radius) is not None:
        return _of_everybody(lambda trips: 1 - trips.within(radius))
    return lambda trips: (trips.means(objective.power), trips.served)


def _of_everybody(score: Callable[[Trips], Floats]) -> Score:
    return lambda trips: (score(trips), np.ones(len(trips.unreachable)))


def _mean(summary: Summary, score: Score, trips: Trips, rival: Trips | None = None) -> Estimate:
    """Given a rival, which must count the same people, its score is subtracted."""
    scores, counted = score(trips)
    if rival is None:
        return _interval(summary, scores, counted, [(score, trips, 1)])
    sides = [(score, trips, 1), (score, rival, -1)]
    return _interval(summary, scores - score(rival)[0], counted, sides)


def _interval(
    summary: Summary, scores: Floats, counted: Floats, sides: list[tuple[Score, Trips, int]]
) -> Estimate:
    """`sides` has each placement whose optimism counts, with its score and that score's sign."""
    people = summary.origin_people()
    people = people if people.any() else np.ones(len(people))
    if not (total := people @ counted):
        raise NoMeanError(
            "Nobody here can reach any of these sites, so they have no mean cost. Check the travel "
            "table, or ask for `coverage` or `unreachable`."
        )
    value, low, high = summary.origin_mean(
        float(people @ (counted * scores) / total), scores, counted
    )
    least, most = scores[counted > 0].min(), scores[counted > 0].max()
    for score, each, sign in sides:
        if each.trial:
            mean, rows = people @ (counted * score(each)[0]) / total, summary.origin_rows()
            # To first order, this is what one more person at a point adds to the mean.
            gains = (
                ((s - mean) * c)[rows] * people.sum() / total for s, c in map(score, each.reruns)
            )
            shift = sign * each.trial.optimism(summary, gains)
            low, high = low + min(shift, 0), high + max(shift, 0)
    return Estimate(*np.clip([value, low, high], least, most).tolist())


def _quantile(summary: Summary, trips: Trips, quantile: float) -> Estimate:
    """The least costs within which the coverage, and each end of its interval, reach the quantile.

    They are infinite if too few people can reach a site.
    """
    radii = np.unique(trips.costs).tolist()
    covered = cache(lambda radius: coverage(summary, trips, radius))

    def first(end: int) -> float:
        if math.isnan(covered(math.inf)[end]):
            return math.nan
        at = bisect_left(radii, True, key=lambda radius: covered(radius)[end] >= quantile - 1e-12)
        return radii[at] if at < len(radii) else math.inf

    value = first(0)
    return Estimate(value, float(np.minimum(first(2), value)), float(np.maximum(first(1), value)))
