"""Small periods in few dimensions: signed counts, in cells that the earlier periods chose.

A small period can afford only coarse cells of its own, and that coarseness would stay however many
such periods were added up. Here the cells are as fine as the *sum* of the periods can afford.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from privopt.cluster.merging import as_pool
from privopt.cluster.partition.counts import CellCounter
from privopt.cluster.partition.inference import NODE, CountTree, Nodes
from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.cluster.streams.store import Arrays
from privopt.cluster.summaries.pool import Pool
from privopt.cluster.summaries.tree import LARGEST, TreeSummary
from privopt.data.domains import Domain
from privopt.measure.session import Session
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.estimate import Noisy
from privopt.numerics.pruning import occupied

END = 1 << KEY_BITS
# Down to this depth, floats hold the cells' keys exactly.
DEEPEST = 52
# A sum of tallies has about this many cells at most.
MOST_CELLS = 4096

Within = Callable[[Ints, Ints], Floats]
# A period with more people than this many deviations of a count finds good cells for itself.
SMALL = 700
# A cell is halved if, over as many periods as there have been, it would hold this many deviations.
FEWEST_TO_HALVE = 2.0
MOST_PERIOD_CELLS = 1000
# A first count, with this share, shows whether the people have left the earlier cells behind: they
# have if the part MOVED of them is in cells that hold CROWDED deviations more than expected.
CHECK_SHARE = 0.15
CROWDED = 5.0
MOVED = 0.2


@dataclass(frozen=True, repr=False, eq=False)
class Tally:
    """m cells that tile the domain. Whatever a cell holds is taken to be spread evenly over it.

    starts: (m,) the cells' first keys, in order.
    counts, variances: (m,) people plus noise, and that noise's variance.
    total: (2,) a better estimate of all the people than the sum of the counts, and its variance.
    """

    starts: Ints
    counts: Floats
    variances: Floats
    total: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        tally, cells = cls(**arrays), (arrays["starts"].size,)
        forms: dict[str, Any] = {"starts": (cells, np.int64), "total": ((2,), np.float64)}
        for name, array in arrays.items():
            fits = (array.shape, array.dtype) == forms.get(name, (cells, np.float64))
            if not (fits and (np.abs(array) < LARGEST).all()):
                raise ValueError(f"{name} has the wrong shape or type, or a wild value.")
        tiled = tally.starts[0] == 0 and tally.starts.min() == 0 and tally.sizes.min() > 0
        if not tiled or min(tally.variances.min(), tally.total[1]) < 0:
            raise ValueError("The cells are out of order, or a variance is negative.")
        return tally

    @classmethod
    def of_tree(cls, tree: TreeSummary, layout: Layout) -> Self:
        diagonals = np.linalg.norm(tree.upper - tree.lower, axis=1)
        depths = np.abs(diagonals[:, None] - layout.diagonals).argmin(axis=1)
        sizes = END >> np.minimum(depths, DEEPEST)
        keys = layout.keys(np.ascontiguousarray((tree.lower + tree.upper).T / 2))
        starts, cells = np.unique(keys // sizes * sizes, return_inverse=True)
        people = np.bincount(cells[tree.leaves], tree.weights).astype(np.float64)
        variances = np.bincount(cells) * tree.deviations[0] ** 2
        return cls(starts, people, variances, np.array([people.sum(), tree.deviations[1] ** 2]))

    @classmethod
    def of(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Their sum, on cells that are no finer than its noise or MOST_CELLS calls for."""
        starts = reduce(np.union1d, [tally.starts for tally in tallies])
        parts = [tally.on(starts) for tally in tallies]
        counts, variances, total = (
            reduce(np.add, (getattr(part, name) for part in parts))
            for name in ("counts", "variances", "total")
        )
        joint = cls(starts, counts, variances, total)
        if len(starts) <= MOST_CELLS:
            return joint
        fewest = 2 * np.abs(counts).sum() / MOST_CELLS
        mass, cells = joint.within(np.abs(counts)), joint.within(np.ones(len(starts)))
        return joint.on(halve(lambda *run: (mass(*run) > fewest) & (cells(*run) > 1), DEEPEST))

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=END)

    @property
    def depths(self) -> Ints:
        return depths_of(self.starts)

    def capped(self, people: float) -> "Tally":
        """Scaled down, if need be, to this many people."""
        factor = people / max(self.total[0], people)
        total = self.total * [factor, factor**2]
        return Tally(self.starts, factor * self.counts, factor**2 * self.variances, total)

    def on(self, starts: Ints) -> "Tally":
        """The same people and noise in other cells."""
        pieces = np.union1d(self.starts, starts)
        own = np.searchsorted(self.starts, pieces, side="right") - 1
        shares = np.diff(pieces, append=END) / self.sizes[own]
        counts, variances = (
            np.add.reduceat(values[own] * shares, np.searchsorted(pieces, starts))
            for values in (self.counts, self.variances)
        )
        return Tally(starts, counts, variances, self.total)

    def within(self, values: Floats) -> Within:
        """A function from runs of keys to how much of the cells' `values` lies in each."""
        knots, running = np.append(self.starts, END).astype(float), np.append(0, values.cumsum())
        return lambda first, end: np.interp(end, knots, running) - np.interp(first, knots, running)


def depths_of(starts: Ints) -> Ints:
    return KEY_BITS - np.log2(np.diff(starts, append=END)).round().astype(np.int64)


def halve(is_full: Callable[[Ints, Ints], Flags], deepest: int) -> Ints:
    """The starts of the cells left by halving each one whose run of keys is full."""
    open_cells = np.zeros(1, np.int64)
    starts = [open_cells]
    for depth in range(min(deepest, DEEPEST)):
        full = open_cells[is_full(open_cells, open_cells + (END >> depth))]
        if not len(full):
            break
        starts.append(full + (END >> depth + 1))
        open_cells = np.concatenate([full, starts[-1]])
    return np.sort(np.concatenate(starts))


def count_guided(session: Session, history: Tally, periods: int) -> Tally | None:
    """The period's counts, or None if the default builder should spend what is left."""
    meter, probe = session.meter, session.probe
    deviation, people = meter.deviation(meter.remaining), max(probe.people, 1.0)
    if people > SMALL * deviation:
        return None
    layout = Layout(session.domain.half_widths)
    # Noise in the history must not be taken for people.
    whole = max(history.total[0], np.abs(history.counts).sum())
    fewest = max(FEWEST_TO_HALVE * deviation / np.sqrt(periods), people / MOST_PERIOD_CELLS)
    earlier = history.within(history.counts * people / whole)
    starts = halve(lambda *run: earlier(*run) > fewest, layout.depth)

    counter, depths = CellCounter(session, layout), depths_of(starts)
    check = counter.noisy(starts, depths, CHECK_SHARE)
    crowded = check.values > fewest + CROWDED * check.deviation
    if check.values[crowded].sum() > MOVED * people:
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
    tree = CountTree(layout, Noisy(tally.total[:1], np.sqrt(tally.total[1])))
    tree.nodes = _grown(tree.nodes, tally)
    leaves = tree.cut(np.full(layout.depth + 1, -1.0))
    tree.observe(leaves, Noisy(tally.counts, deviations))  # type: ignore[arg-type]
    people = tree.nodes["people"][leaves]
    lower, upper = layout.boxes(tally.starts, tally.depths)
    people *= occupied(lower, upper, people, deviations, Noisy(tally.counts / deviations, 1.0))
    summary = TreeSummary(
        domain,
        lower=lower,
        upper=upper,
        counts=tally.counts,
        deviations=np.array([1.0, np.sqrt(tally.total[1])]),
        points=(lower + upper) / 2,
        weights=people * (tree.people / people.sum()),
        leaves=np.arange(len(people)),
    )
    pool = as_pool(summary)
    return replace(
        pool,
        noise=pool.noise * deviations.astype(np.float32)[:, None],
        spreads=pool.reaches / np.sqrt(3),
    )


def _grown(root: Nodes, tally: Tally) -> Nodes:
    """The nodes of a tree whose leaves are the tally's cells, a level at a time."""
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
