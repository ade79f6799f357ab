"""The last measurement of a coreset's leaves, from which its intervals are derived.

Every cell and every share is fixed before any of this noise is drawn. Counts that had helped to
draw the cells would be biased: a cell is halved when its noise happens to be high.
"""

from dataclasses import replace

import numpy as np

from privopt.cluster.partition.adaptive import AdaptivePartition, Detail
from privopt.cluster.partition.mechanism import CountsAndOffsets, diagonals
from privopt.cluster.summaries.tree import TreeSummary
from privopt.measure.session import Session
from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.estimate import Noisy
from privopt.privacy.exact import Exact

# By the meter's norm, the parts of the budget for the offsets and for each coarser partition, with
# its number of cells. Coarse counts quieten the sum of many leaves, but Laplace noise grows too
# fast as a budget is divided.
OFFSET_PART = {1: 0.12, 2: 0.18}
COARSER: dict[int, tuple[tuple[float, int], ...]] = {1: (), 2: ((0.15, 24),)}
# How much a leaf's offsets must be expected to narrow an interval, for the noise that they add.
WORTH_LOCATING = 0.4
LOCATING_TURNS = 10


def measure_leaves(session: Session, partition: AdaptivePartition, detail: Detail) -> TreeSummary:
    """Spend all that the meter has left."""
    meter, layout, left = session.meter, partition.layout, session.meter.remaining
    offset_part, coarser = OFFSET_PART[meter.norm], COARSER[meter.norm]
    own = left * (1 - offset_part - sum(part for part, _ in coarser))
    limits = partition.plan(detail.leaves, detail.power, meter.deviation(own))
    starts, depths, expected = map(partition.planned, ("start", "depth", "people"))
    counts, corners = session.total(CountsAndOffsets(layout, starts, *layout.boxes(starts, depths)))

    levels, firsts = [], np.zeros((len(coarser), len(starts)), np.bool_)
    for level, (part, cells) in enumerate(coarser):
        nodes, limits = partition.coarser(cells, detail.power, limits)
        firsts[level, runs := np.searchsorted(starts, partition.starts(nodes))] = True
        levels.append(meter.noisy("people in each area", counts.merged(runs), share=left * part))
        partition.record(nodes, levels[-1])
    offsets = measure_offsets(session, corners, left * offset_part)
    partition.observe(meter.noisy("people in each cell", counts, share=meter.remaining))

    tree = replace(
        partition.summary(detail, offsets),
        offsets=offsets.values,
        offset_deviation=np.array(offsets.deviation),
        located=_worth_locating(expected / offsets.deviation, layout.diagonals[depths]),
        firsts=firsts,
        level_deviations=np.array([level.deviation for level in levels]),
        laplace=np.array(meter.budget.pure),
    )
    return replace(
        tree, counts=tree.noise.consistent(tree.counts, [each.values for each in levels])
    )


def measure_offsets(session: Session, corners: Exact, share: float) -> Noisy:
    """(m, d) each cell's summed offsets, from the corners' sums of a `CountsAndOffsets`."""
    pairs = session.meter.noisy("where in each cell", corners, share=share)
    # The columns of `signs` are at right angles, so the offsets' noise is uncorrelated.
    signs = diagonals(session.domain.dimension)
    return Noisy(pairs.values @ signs, pairs.deviation * len(signs) ** 0.5)


def _worth_locating(people: Floats, sizes: Floats) -> Flags:
    """Which leaves' offsets to use, given their expected people in deviations of an offset.

    A leaf's offsets narrow an interval by about people × size. They add size² to a variance, and
    so about size² / √Σ size² to the margin. Large, empty leaves do not repay that.
    """
    located = np.ones(len(sizes), np.bool_)
    for _ in range(LOCATING_TURNS):
        located = people * np.linalg.norm(sizes[located]) > WORTH_LOCATING * sizes
    return located
