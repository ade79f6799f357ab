"""Small periods in few dimensions: counts in cells that the earlier periods chose.

A small period can afford only coarse cells of its own, and that coarseness would stay however many
such periods were added up. Here the cells are as fine as the *sum* of the periods can afford.
"""

from dataclasses import replace

import numpy as np

from privopt.cluster.merging.parts import as_pool
from privopt.cluster.partition.counts import CellCounter
from privopt.cluster.partition.inference import NODE, Cascade, Nodes
from privopt.cluster.partition.keys import Layout
from privopt.cluster.streams.tally import END, Tally, depths_of, halve
from privopt.cluster.summaries.pool import Pool
from privopt.cluster.summaries.tree import TreeSummary
from privopt.data.domains import Domain
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy
from privopt.numerics.pruning import believed

# A period with more people than this many deviations of a count finds good cells for itself.
SMALL = 700
# A cell is halved if, over as many periods as there have been, it would hold this many deviations.
FEWEST_TO_HALVE = 2.0
MOST_CELLS = 1000
# A first count, with this share, shows whether the people have left the earlier cells behind: they
# have if the part STRAYED of them is in cells that hold CROWDED deviations more than expected.
CHECK_SHARE = 0.15
CROWDED = 5.0
STRAYED = 0.2


def count_guided(session: Session, history: Tally, periods: int) -> Tally | None:
    """The period's counts, or None if the default builder should spend what is left."""
    meter, probe = session.meter, session.probe
    deviation, people = meter.deviation(meter.remaining), max(probe.people, 1.0)
    if people > SMALL * deviation:
        return None
    layout = Layout(session.domain.half_widths)
    # Noise in the history must not be taken for people.
    whole = max(history.total[0], np.abs(history.counts).sum())
    fewest = max(FEWEST_TO_HALVE * deviation / np.sqrt(periods), people / MOST_CELLS)
    earlier = history.within(history.counts * people / whole)
    starts = halve(lambda *run: earlier(*run) > fewest, layout.depth)

    counter, depths = CellCounter(session, layout), depths_of(starts)
    check = counter.noisy(starts, depths, CHECK_SHARE)
    crowded = check.values > fewest + CROWDED * check.deviation
    if check.values[crowded].sum() > STRAYED * people:
        return None
    rest = counter.noisy(starts, depths, meter.remaining)
    counts, variance = _pooled(check.values, check.deviation**2, rest.values, rest.deviation**2)
    total = _pooled(counts.sum(), variance * len(counts), probe.people, probe.deviation**2)
    return Tally(starts, counts, np.full(len(starts), variance), np.array(total))


def _pooled(
    one: Floats, variance: float, other: Floats | float, other_variance: float
) -> tuple[Floats, float]:
    trust = variance / (variance + other_variance)
    return one + trust * (other - one), trust * other_variance


def tally_pool(tally: Tally, domain: Domain) -> Pool:
    """Weights are inferred only now, when the noise has had every chance to cancel."""
    layout, deviations = Layout(domain.half_widths), np.sqrt(tally.variances)
    cascade = Cascade(layout, Noisy(tally.total[:1], np.sqrt(tally.total[1])))
    cascade.nodes = _grown(cascade.nodes, tally)
    leaves = cascade.cut(np.full(layout.depth + 1, -1.0))
    cascade.observe(leaves, Noisy(tally.counts, deviations))  # type: ignore[arg-type]
    people = cascade.nodes["people"][leaves]
    lower, upper = layout.boxes(tally.starts, tally.depths)
    people *= believed(lower, upper, people, deviations, Noisy(tally.counts / deviations, 1.0))
    tree = TreeSummary(
        domain,
        lower=lower,
        upper=upper,
        counts=tally.counts,
        deviations=np.array([1.0, np.sqrt(tally.total[1])]),
        points=(lower + upper) / 2,
        weights=people * (cascade.people / people.sum()),
        leaves=np.arange(len(people)),
    )
    pool = as_pool(tree)
    return replace(
        pool,
        noise=pool.noise * deviations.astype(np.float32)[:, None],
        spreads=pool.reaches / np.sqrt(3),
    )


def _grown(root: Nodes, tally: Tally) -> Nodes:
    """The nodes of a cascade whose leaves are the tally's cells, a level at a time."""
    levels, size, depths = [root], 1, tally.depths
    for depth in range(depths.max()):
        level = levels[-1]
        halved = np.flatnonzero(depths[np.searchsorted(tally.starts, level["start"])] > depth)
        level["child"][halved], level["share"] = size + 2 * np.arange(len(halved)), 0.5
        halves = np.zeros(2 * len(halved), NODE)
        halves["start"] = (level["start"][halved, None] + [0, END >> depth + 1]).ravel()
        halves["depth"] = depth + 1
        levels.append(halves)
        size += len(halves)
    return np.concatenate(levels)
