"""Candidate centres: the noisy means of heavy hash buckets (Kaplan and Stemmer).

Each repetition hashes people around the candidates of the one before, at radii set by those
candidates' sizes. So radii run from the whole population's down to the smallest clear cluster's,
and each mean is clipped at a radius near its own. Heavy buckets, means and repetitions all compose.
"""

from dataclasses import replace

import numpy as np

from privopt.cluster.builders.lsh.groups import LEAST_SIZE, Groups, blur, measure_means
from privopt.cluster.builders.lsh.hashing import Hashes, heavy_buckets
from privopt.data.sources.source import Source
from privopt.estimation.mean_and_axes import locate
from privopt.measure.probe import Probe
from privopt.privacy.meter import Meter

# Of the candidates' budget, this part refines them, and of each repetition's, this part hashes.
REFINING = 0.3
HASHING = 0.35
# A bucket is worth a mean when it has this many times the people that noise would blur.
LEAST_CLARITY = 2.0
# A repetition is added each time that the population's clarity passes one of these.
REPEAT_ABOVE = (20, 150)
# Each repetition may find this many times the candidates of the one before.
GROWTH = 3.5


def find_candidates(source: Source, meter: Meter, probe: Probe, count: int, part: float) -> Groups:
    """From 1 to `count` candidates, for this `part` of what is left once the people are located."""
    people, dimension = max(probe.people, probe.deviation), source.domain.dimension
    origin, distances = locate(source, meter, people)
    size = np.sqrt(np.average(distances.middles**2, weights=distances.people))
    groups = Groups(origin[None], np.array([people]), np.array([max(size, LEAST_SIZE)]))
    share = part * meter.remaining
    kept = meter.remaining - share
    repetitions = 1 + int(np.searchsorted(REPEAT_ABOVE, people / blur(meter, dimension, share)))
    each = share * (1 - REFINING) / repetitions
    for done in range(1, repetitions + 1):
        groups = _repeat(source, meter, groups, each, round(count / GROWTH ** (repetitions - done)))
    groups, clear = measure_means(
        source, meter, groups, meter.remaining - kept, what="refined candidates"
    )
    return groups[clear]


def _repeat(source: Source, meter: Meter, anchors: Groups, share: float, count: int) -> Groups:
    hashes = Hashes.draw(anchors.means, anchors.sizes, meter.public_rng)
    for_means = share * (1 - HASHING)
    least = LEAST_CLARITY * blur(meter, source.domain.dimension, for_means)
    most = max(count - len(anchors), 0)
    buckets = heavy_buckets(source, meter, hashes, share * HASHING, most=most, least=least)
    parts = anchors[buckets.anchors]
    parts = replace(parts, people=parts.people / np.bincount(buckets.anchors)[buckets.anchors])
    groups, clear = measure_means(
        source, meter, parts, for_means, what="means of heavy buckets", rule=buckets.labels
    )
    return groups[clear]
