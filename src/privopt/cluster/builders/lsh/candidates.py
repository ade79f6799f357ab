"""Candidate centres: the noisy means of heavy hash buckets (Kaplan and Stemmer).

Each repetition hashes people around the candidates of the one before, at radii set by those
candidates' sizes. So radii run from the whole population's down to the smallest clear cluster's,
and each mean is clipped at a radius near its own. Heavy buckets, means and repetitions all compose.
"""

from dataclasses import replace

import numpy as np

from privopt.cluster.builders.lsh.groups import LEAST_SIZE, Groups, measure_means, people_at_noise
from privopt.cluster.builders.lsh.mechanism import RADII, Hashes, HeavyBuckets
from privopt.estimation.mean_and_axes import locate
from privopt.measure.session import Session

# Of the candidates' budget, this part refines them, and of each repetition's, this part hashes.
REFINING = 0.3
HASHING = 0.35
# A bucket is worth a mean when it has this many times the people whose mean noise would hide.
LEAST_SIGNAL = 2.0
# A repetition is added each time that the signal-to-noise ratio passes one of these.
REPEAT_ABOVE = (20, 150)
# Each repetition may find this many times the candidates of the one before.
GROWTH = 3.5
# A slot is heavy at this many standard deviations above the usual load.
HEAVY = 3.0


def find_candidates(session: Session, count: int, part: float) -> Groups:
    """From 1 to `count` candidates, for this `part` of what is left once the people are located."""
    meter, people = session.meter, max(session.probe.people, session.probe.deviation)
    origin, distances = locate(session, people)
    size = np.sqrt(np.average(distances.middles**2, weights=distances.people))
    groups = Groups(origin[None], np.array([people]), np.array([max(size, LEAST_SIZE)]))
    share = part * meter.remaining
    kept = meter.remaining - share
    repetitions = 1 + int(np.searchsorted(REPEAT_ABOVE, people / people_at_noise(session, share)))
    each = share * (1 - REFINING) / repetitions
    for done in range(1, repetitions + 1):
        groups = _repeat(session, groups, each, round(count / GROWTH ** (repetitions - done)))
    groups, clear = measure_means(
        session, groups, meter.remaining - kept, what="refined candidates"
    )
    return groups[clear]


def _repeat(session: Session, anchors: Groups, share: float, count: int) -> Groups:
    hashes = Hashes(anchors.means, anchors.sizes, session.meter.public_rng)
    for_means = share * (1 - HASHING)
    least = LEAST_SIGNAL * people_at_noise(session, for_means)
    most = max(count - len(anchors), 0)
    buckets = heavy_buckets(session, hashes, share * HASHING, most=most, least=least)
    parts = anchors[buckets.anchors]
    parts = replace(parts, people=parts.people / np.bincount(buckets.anchors)[buckets.anchors])
    groups, clear = measure_means(
        session, parts, for_means, what="means of heavy buckets", rule=buckets
    )
    return groups[clear]


def heavy_buckets(
    session: Session, hashes: Hashes, share: float, *, most: int, least: float
) -> HeavyBuckets:
    """Up to `most` buckets of at least `least` people, preferring those that cost most.

    Every slot gets noise, whether or not anybody is in it, so no δ is needed.
    """
    meter, count = session.meter, len(hashes.inverse_widths)
    tables = [
        meter.noisy("hash buckets", row, share=share / RADII) for row in session.total(hashes)
    ]
    people = np.array([table.values for table in tables]).reshape(RADII, count, -1)
    # Light buckets load all of an anchor's slots alike.
    people -= np.maximum(np.median(people, axis=2, keepdims=True), 0)
    widths = np.exp2(-np.arange(RADII))[:, None] / hashes.inverse_widths
    costs = (people * widths[:, :, None] ** 2).ravel()
    heavy = np.flatnonzero(people > max(HEAVY * tables[0].deviation, least))
    heavy = heavy[np.argsort(-costs[heavy])[:most]]
    parts = np.full(hashes.shape, -1, np.int32)
    parts.flat[heavy] = count + np.arange(len(heavy))
    return HeavyBuckets(hashes, np.append(np.arange(count), (heavy >> hashes.bits) % count), parts)
