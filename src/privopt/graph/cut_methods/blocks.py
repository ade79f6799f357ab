"""A block model for large sparse graphs: each vertex's block, and its weight to every block.

1. Degrees, which put the vertices in order, largest first.
2. In that order, each vertex counts its earlier neighbours by block, and joins the block in which
   it has the most beyond chance. See privacy/primitives/neighbour_counts.py.
3. The weight between each two blocks.
4. Each vertex counts its later neighbours by block.

Everything else is post-processing. If degrees are too small for blocks to show through the noise,
or step 3 shows that the blocks are no communities, the rest of the budget goes to degrees too.
"""

import math

import numpy as np
from scipy.optimize import brentq

from privopt.graph.cut_methods.block_model import BlockModel, by_block
from privopt.graph.cut_methods.result import Job
from privopt.graph.mechanism import EDGE
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.numerics.shrinkage import shrink

DEGREES, JOINING, TOTALS = 0.08, 0.67, 0.04
MIN_BLOCKS, MAX_BLOCKS, MAX_COUNTS = 4, 32, 2**23
BATCHES = 250
# In deviations of a count's noise: a typical edge's end needs FAINT edges for any block to show,
# and a vertex needs AMPLE for its community to settle on one of many blocks.
FAINT, AMPLE = 15, 30
# Joining reaches about this modularity in a graph with no communities at all.
LEAST_MODULARITY = 0.05
OPEN_BLOCKS = 4
# An open block's head start, in deviations, and the part of an even share at which it closes.
HEAD_START, FULL = 1.2, 0.55
# Nor does it close before its degrees add up to this many deviations: a majority grows slowly.
SETTLED = 1400
# Modularity's resolution. Above 1 it keeps large communities from sharing a block.
RESOLUTION = 1.5
# The part of the faint vertices' weight that is taken to be misplaced, the most that is moved in
# all, and the most at one vertex, in deviations of its noisy degree.
MISPLACED, MOST_MOVED, LEEWAY = 0.8, 0.35, 1.5


class Joining:
    """Chooses blocks from noisy counts, by modularity.

    A community settles on a block only once a chance majority is amplified, which faint counts
    cannot do among many. So then few blocks are open to newcomers, and each closes as it fills.
    """

    def __init__(self, degrees: Floats, blocks: int, deviation: float) -> None:
        self.degrees, self.total, self.deviation = degrees, degrees.sum(), deviation
        self.volumes = np.zeros(blocks)
        self.full = max(FULL * self.total / blocks, SETTLED * deviation)
        self.opened = blocks if degrees.mean() > AMPLE * deviation else min(OPEN_BLOCKS, blocks)
        self.open = np.arange(self.opened)

    def __call__(self, first: int, counts: Floats) -> Ints:
        degrees, blocks = self.degrees[first : first + len(counts)], len(self.volumes)
        scores = counts - RESOLUTION * np.outer(degrees, self.volumes / self.total)
        scores[:, self.open] += HEAD_START * self.deviation
        chosen = scores[:, : self.opened].argmax(axis=1)
        self.volumes += np.bincount(chosen, degrees, blocks)
        for slot, block in enumerate(self.open):
            if self.volumes[block] > self.full and self.opened < blocks:
                self.open[slot], self.opened = self.opened, self.opened + 1
        return chosen


def fit_blocks(job: Job) -> BlockModel:
    meter, laplace = job.meter, job.meter.budget.pure
    measured = _degrees(job, DEGREES)
    degrees = _plausible(job, measured)
    clear = degrees @ degrees >= FAINT * meter.deviation(JOINING) * degrees.sum()
    found = _blocks_and_links(job, np.argsort(-measured.values), degrees) if clear else None
    if found is None:
        measured = _pooled(measured, _degrees(job, meter.remaining))
        degrees = _plausible(job, measured)
        blocks, links = np.zeros(len(degrees), np.int64), degrees[:, None]
        links = links * max(measured.values.sum(), 0) / links.sum()
    else:
        (blocks, links), faint = found, AMPLE * meter.deviation(JOINING)
        links = sharpened(links, blocks, faint, LEEWAY * measured.deviation)
    return BlockModel(
        blocks=blocks,
        links=links.astype(np.float32),
        degrees=measured.values,
        deviation=measured.deviation,
        laplace=laplace,
        n_edges=job.probe.edges,
        **job.common_fields(),
    )


def sharpened(links: Floats, blocks: Ints, faint: float, leeway: float) -> Floats:
    """Move weight from the sparsest pairs of blocks to the others, and keep the total.

    A vertex with a degree below `faint` is often in the wrong block. Its edges then show as a thin
    background between communities, and make each one's cut too large. They err less inside dense
    blocks. The price is that degrees drift towards those blocks, by about `leeway` at most.
    """
    degrees, between = links.sum(axis=1), by_block(links, blocks)
    share = min(MISPLACED * degrees[degrees < faint].sum() / degrees.sum(), MOST_MOVED)
    kept = _without_background(between, np.bincount(blocks, minlength=len(between)), share)
    changes = links * (kept / (1 - share) / (between + 1e-12) - 1)[blocks]
    links = links + changes * np.minimum(leeway / (abs(changes).sum(axis=1) + 1e-12), 1)[:, None]
    between = by_block(links, blocks)
    links *= ((between + between.T) / (between + 1e-12))[blocks]
    return links * (degrees.sum() / links.sum())


def _without_background(between: Floats, sizes: Ints, share: float) -> Floats:
    """Take the same density off every pair of blocks, so as to remove this share of the weight."""
    if not share or (total := between.sum()) <= 0:
        return between
    even = np.outer(sizes + 1, sizes + 1) * (total / float(sizes.sum()) ** 2)

    def excess(times: float) -> float:
        return np.minimum(between, times * even).sum() / total - share

    return np.maximum(between - brentq(excess, 0, (between / even).max()) * even, 0)


def _degrees(job: Job, share: float) -> Noisy:
    return job.meter.noisy("each vertex's degree", job.graph.degrees(), share=share, unit=EDGE)


def _plausible(job: Job, measured: Noisy) -> Floats:
    degrees = shrink(measured.values, measured.deviation, job.meter.budget.pure)
    return np.clip(degrees, 1e-6, None if job.graph.weighted else len(degrees))


def _pooled(one: Noisy, other: Noisy) -> Noisy:
    weight = other.deviation**2 / (one.deviation**2 + other.deviation**2)
    values = weight * one.values + (1 - weight) * other.values
    return Noisy(values, one.deviation * math.sqrt(weight))


def _blocks_and_links(job: Job, order: Ints, degrees: Floats) -> tuple[Ints, Floats] | None:
    meter, laplace = job.meter, job.meter.budget.pure
    count, ranks, degrees = len(order), np.argsort(order), degrees[order]
    width = min(max(min(MAX_COUNTS // count, count // 25), MIN_BLOCKS), MAX_BLOCKS)
    edges = job.graph.ranked(ranks)

    # The primitive's noise is Laplace under any budget.
    deviation = meter.deviation(JOINING) * (1 if laplace else math.sqrt(2))
    joining = Joining(degrees, width, deviation)
    back, blocks = edges.earlier_counts(
        meter,
        groups=meter.public_rng.integers(joining.opened, size=count),
        n_groups=width,
        batches=np.unique(np.append(0, np.geomspace(1, count, BATCHES).round())).astype(np.int64),
        choose=joining,
        share=JOINING,
    )

    exact = edges.between_blocks(blocks, width)
    totals = meter.noisy("the weight between blocks", exact, share=TOTALS, unit=EDGE)
    if _modularity(totals.values, job.probe.weight) < LEAST_MODULARITY:
        return None
    exact = edges.later_counts(blocks, width)
    ahead = meter.noisy("each vertex's later neighbours", exact, share=meter.remaining, unit=EDGE)
    between = _between(job, totals, ahead, blocks)

    # A vertex's edges lead to earlier vertices about as often as those hold the edges' ends.
    seen = (np.cumsum(degrees) - degrees / 2) / degrees.sum()
    links = shrink(back, deviation, True, _spread(between, blocks, degrees * seen))
    expected = _spread(between.T, blocks, degrees * (1 - seen))
    links += shrink(ahead.values, ahead.deviation, laplace, expected) + 1e-9
    degrees = 0.4 * degrees + 0.6 * links.sum(axis=1)
    for _ in range(5):
        links *= (degrees / links.sum(axis=1))[:, None]
        links *= ((between + between.T) / (by_block(links, blocks) + 1e-12))[blocks]
    return blocks[ranks], links[ranks]


def _modularity(between: Floats, weight: float) -> float:
    """The share of the weight that lies within blocks, less the share that would by chance."""
    shares = (between + between.T) / max(2 * weight, 1)
    return float(np.trace(shares) - (shares.sum(axis=1) ** 2).sum())


def _between(job: Job, totals: Noisy, ahead: Noisy, blocks: Ints) -> Floats:
    """The weight from each block to each block's earlier vertices, by both measurements."""
    used, sizes = np.unique(blocks, return_counts=True)
    cells, between = np.ix_(used, used), np.zeros(totals.values.shape)
    direct, summed = totals.deviation**-2, ahead.deviation**-2 / sizes
    pooled = direct * totals.values[cells] + summed * by_block(ahead.values, blocks).T[cells]
    deviations = (direct + summed) ** -0.5
    between[cells] = shrink(pooled * deviations, 1, job.meter.budget.pure) * deviations + 1e-6
    # The probe knows the total better than a sum of many cells does.
    return between * max(job.probe.weight, 1e-6) / between.sum()


def _spread(between: Floats, blocks: Ints, sizes: Floats) -> Floats:
    """Each block's row of weights, shared out among its vertices by size."""
    return between[blocks] * (sizes / np.bincount(blocks, sizes)[blocks])[:, None]
