"""Candidate centres: the noisy means of heavy hash buckets (Kaplan and Stemmer).

Each repetition hashes people around the candidates of the one before, at radii set by those
candidates' sizes. So radii run from the whole population's down to the smallest clear cluster's,
and each mean is clipped at a radius near its own. Heavy buckets, means and repetitions all compose.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from privopt.cluster.builders.lsh.mechanism import RADII, Hashes, HeavyBuckets
from privopt.estimation.mean_and_axes import locate, typical_stretch
from privopt.measure.clipped_sums import Cells, balanced_count_part, measure_cells
from privopt.measure.session import Session
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.nearest import as_columns, nearest
from privopt.numerics.shrinkage import shrunk_shifts

# In unit coordinates. Nearest centres are found in single precision, which resolves no less.
LEAST_SIZE = 1e-7
# A step changes a group's size by a factor within these, since clipping hides the rest.
SIZE_FACTORS = (0.3, 2.0)
# The relative error of a size before it is measured again.
SIZE_ERROR = 0.5
# A count is clear at this many standard deviations.
CLEAR = 2.5
# The widest clipping radius, in sizes.
WIDEST = 5.0
# For a median, residuals are clipped at this many sizes, which leaves little but their directions.
MEDIAN_RADIUS = 0.5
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


@dataclass(frozen=True)
class Groups:
    """(m, d) means in unit coordinates, their (m,) people, and those people's typical distance."""

    means: Floats
    people: Floats
    sizes: Floats

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, which: Ints | Flags) -> Self:
        return type(self)(self.means[which], self.people[which], self.sizes[which])

    def merged(self, sites: Floats) -> Self:
        """The same people, gathered at their nearest sites."""
        labels, squares, _ = nearest(as_columns(self.means), sites)
        people = np.bincount(labels, self.people, len(sites)).astype(np.float64)
        costs = np.bincount(labels, self.people * (squares + self.sizes**2), len(sites))
        # One made-up person gives a site that serves nobody the usual size.
        return type(self)(
            sites, people, np.sqrt((costs + costs.sum() / people.sum()) / (people + 1))
        )

    def padded(self, count: int, rng: np.random.Generator) -> Self:
        """At least `count` groups. New ones lie just beside costly ones, and take half of them."""
        if len(self) >= count:
            return self
        costs, dimension = self.people * self.sizes**2, self.means.shape[1]
        extra = rng.choice(len(self), count - len(self), p=costs / costs.sum())
        parents = np.append(np.arange(len(self)), extra)
        copies = self[parents]
        steps = rng.standard_normal((len(extra), dimension)) * self.sizes[extra, None] / dimension
        copies.means[len(self) :] += steps
        return type(self)(copies.means, copies.people / np.bincount(parents)[parents], copies.sizes)


def people_at_noise(session: Session, share: float) -> float:
    """The number of people whose mean this share would leave wrong by their own size."""
    meter, dimension = session.meter, session.domain.dimension
    return meter.deviation(share) * typical_stretch(np.ones(dimension), meter) * dimension**0.5


def measure_means(
    session: Session,
    groups: Groups,
    share: float,
    *,
    what: str,
    power: int = 2,
    rule: HeavyBuckets | None = None,
) -> tuple[Groups, Flags]:
    """Move each group to its people's noisy mean, or towards their median for power 1.

    People belong to the nearest group, unless a `rule` says otherwise. Also return which groups
    clearly have people. The heaviest always counts as clear.
    """
    dimension = groups.means.shape[1]
    stretch = typical_stretch(np.ones(dimension), session.meter)
    # Clipping trades bias for noise. Distances within a group vary less in many dimensions.
    signal = groups.people / people_at_noise(session, share)
    widening = np.log2(np.maximum(signal / 4, 1)) * min(0.4, 1 / np.sqrt(dimension))
    factors = np.minimum(1.1 + widening, WIDEST) if power == 2 else MEDIAN_RADIUS
    radii = groups.sizes * factors
    cells = measure_cells(
        session,
        groups.means,
        radii * stretch,
        share,
        what=what,
        count_part=balanced_count_part(dimension),
        rule=rule,
    )
    clear = (cells.counts > CLEAR * cells.count_deviation) | (cells.counts == cells.counts.max())
    people = np.maximum(cells.counts, cells.count_deviation)
    per_person = (radii if power == 2 else groups.sizes) * stretch / people
    shifts = shrunk_shifts(
        cells.sums * per_person[:, None],
        (cells.sum_deviation * per_person) ** 2,
        np.outer(groups.sizes**2, np.full(dimension, 1 / dimension)),
    )
    sizes = _sizes(cells, people, radii, groups.sizes, shifts)
    return Groups(groups.means + shifts, people, sizes), clear


def _sizes(cells: Cells, people: Floats, radii: Floats, before: Floats, shifts: Floats) -> Floats:
    """Slack tells how far people were from the old mean. The shift accounts for part of that."""
    slack = np.clip(cells.slacks / people, 0, 1)
    squares = cells.squared_lengths(slack) * radii**2
    ratios = (squares - (shifts**2).sum(axis=1)) / before**2
    noise = 2 * np.hypot(cells.sum_deviation, slack * cells.count_deviation) / people
    reliability = 1 / (1 + (noise * (radii / before) ** 2 / SIZE_ERROR) ** 2)
    usual = np.average(ratios, weights=reliability * people)
    ratios = np.sqrt(np.maximum(usual + reliability * (ratios - usual), 0))
    return np.maximum(before * np.clip(ratios, *SIZE_FACTORS), LEAST_SIZE)


def find_candidates(session: Session, count: int, part: float) -> Groups:
    """From 1 to `count` candidates, for this `part` of what is left once the people are located."""
    meter, people = session.meter, session.probe.headcount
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
