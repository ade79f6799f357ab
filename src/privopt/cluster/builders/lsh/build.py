"""Kaplan and Stemmer's method from end to end: candidates, then local search or a coreset."""

import numpy as np
from scipy.spatial.distance import cdist

from privopt.cluster.builders.lsh.candidates import find_candidates, measure_means
from privopt.cluster.builders.lsh.search import search_on_counts
from privopt.cluster.builders.lsh.shells import summarise_around
from privopt.cluster.builders.polish import unit_inside
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort, solve_sites

CANDIDATES_PER_CENTER = 5
MIN_CANDIDATES, MAX_SPARE_CANDIDATES = 48, 512
CORESET_CANDIDATES = 400
# The candidates' part of the budget.
PART_FOR_CENTERS, PART_FOR_CORESET = 0.7, 0.85
# Parts of the rest for the steps that move the chosen centres off the candidates.
LAST_STEPS = (0.45, 1.0)
SEARCH = Effort(restarts=1, swaps=8, tolerance=1e-4)


def centers(session: Session, k: int, power: int) -> Floats:
    """Search the candidates' released counts, then move each centre to its people's middle."""
    meter, rng = session.meter, session.meter.public_rng
    count = int(np.clip(CANDIDATES_PER_CENTER * k, MIN_CANDIDATES, k + MAX_SPARE_CANDIDATES))
    groups = find_candidates(session, count, PART_FOR_CENTERS).padded(k, rng)
    if len(groups) > k:
        means, people = groups.means, groups.people
        start = means[search_on_counts(cdist(means, means) ** power, people, k, rng)]
        groups = groups.merged(
            solve_sites(means, people, k, power=power, rng=rng, effort=SEARCH, start=start)
        )
    for part in LAST_STEPS:
        share = part * meter.remaining
        groups, _ = measure_means(session, groups, share, what="the centres", power=power)
    return session.domain.from_unit(groups.means)


def summarise(session: Session) -> HistogramSummary:
    """Without a k, the solution is all the candidates."""
    groups = find_candidates(session, CORESET_CANDIDATES, PART_FOR_CORESET)
    inside = unit_inside(session.domain, session.domain.from_unit(groups.means))
    return summarise_around(session, inside)
