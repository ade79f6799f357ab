"""Rounds of noisy counts, each on a partition drawn from the rounds before it."""

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.solver import solve_sites
from privopt.cluster.tree.cascade import Cascade
from privopt.cluster.tree.counts import Counter
from privopt.cluster.tree.keys import Layout
from privopt.cluster.tree.leaves import TreeSummary
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter


def summarise(source: Source, meter: Meter, census: Census) -> TreeSummary:
    layout = Layout(source.domain.half_widths)
    counter, cascade = Counter(source, meter, layout), Cascade(census.people, census.deviation)
    for part, most in ((0.1, 64), (0.15, 256), (0.3, 1024), (1.0, 3000)):
        share = meter.remaining * part
        limit = max(5 * meter.deviation(share), cascade.people[0] / most)
        cells = cascade.cut(limit, layout.depth)
        counts = counter.noisy(cascade.starts[cells], cascade.depths[cells], share)
        cascade.observe(cells, counts)
    lower, upper = layout.boxes(cascade.starts[cells], cascade.depths[cells])
    dimension = source.domain.dimension
    corners = np.arange(2**dimension)[:, None] >> np.arange(dimension) & 1
    points = lower[:, None] + (upper - lower)[:, None] * (0.25 + corners / 2)
    weights = np.repeat(cascade.people[cells, None] / len(corners), len(corners), axis=1)
    return TreeSummary(
        source.domain, lower, upper, counts.values, counts.deviation, points, weights
    )


def centers(source: Source, meter: Meter, census: Census, k: int, power: int) -> Floats:
    points, weights = summarise(source, meter, census).weighted_points()
    domain = source.domain
    return domain.unembed(
        solve_sites(domain.embed(points), weights, k, power=power, rng=meter.public_rng)
    )
