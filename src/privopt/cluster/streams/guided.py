"""Small periods in few dimensions: signed counts, in cells that the earlier periods chose.

A small period can afford only coarse cells of its own, and that coarseness would stay however many
such periods were added up. Here the cells are as fine as the *sum* of the periods can afford.

A period gives two things. Its tally, spread evenly over later cells, gives the points. Its boxes
keep the counts and offsets as they were measured, and give the intervals. A period's cells follow
from earlier noise, but never from its own, so its errors have no bias given all the earlier ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from privopt.cluster.partition.inference import NODE, CountTree, Nodes
from privopt.cluster.partition.keys import Layout
from privopt.cluster.partition.leaves import measure_offsets
from privopt.cluster.partition.mechanism import CountsAndOffsets
from privopt.cluster.pools.box_pool import DEEPEST, END, depths_of, halve, nodes_of
from privopt.cluster.pools.parts import box_pool
from privopt.cluster.pools.pool import DRAWS, Pool
from privopt.cluster.streams.store import Arrays
from privopt.cluster.summaries.boxes import Boxes
from privopt.cluster.summaries.tree import LARGEST, TreeSummary
from privopt.cluster.summaries.weights import inverse_variance_mean
from privopt.data.domains import Domain
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats, Ints, Singles
from privopt.numerics.estimate import Noisy
from privopt.numerics.pruning import occupied
from privopt.siting.summary import fingerprint

# A sum of tallies has about this many cells at most.
MOST_CELLS = 4096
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
# By the meter's norm, the share for the offsets. Without them people may be anywhere in a cell.
OFFSET_SHARE = {1: 0.1, 2: 0.12}
# In a cell with less than this part of the people that would halve it, they add only noise.
WORTH_LOCATING = 0.1

Within = Callable[[Ints, Ints], Floats]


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
        keys, depths = nodes_of(layout, tree.lower, tree.upper)
        starts, cells = np.unique(keys & -(END >> depths), return_inverse=True)
        people, variances = (
            np.bincount(cells, values).astype(np.float64)
            for values in (tree.people, tree.count_deviations**2)
        )
        return cls(starts, people, variances, np.array([people.sum(), variances.sum()]))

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


def count_guided(session: Session, history: Tally, periods: int) -> tuple[Tally, Pool] | None:
    """The period's tally and boxes, or None if the default builder should spend what is left."""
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

    lower, upper = layout.boxes(starts, depths_of(starts))
    exact, corners = session.total(CountsAndOffsets(layout, starts, lower, upper))
    check = meter.noisy("people in each cell", exact, share=CHECK_SHARE)
    crowded = check.values > fewest + CROWDED * check.deviation
    if check.values[crowded].sum() > MOVED * people:
        return None
    offsets = measure_offsets(session, corners, OFFSET_SHARE[meter.norm])
    rest = meter.noisy("people in each cell", exact, share=meter.remaining)
    counts, variance = inverse_variance_mean(
        check.values, check.deviation**2, rest.values, rest.deviation**2
    )
    total = inverse_variance_mean(
        counts.sum(), variance * len(counts), probe.people, probe.deviation**2
    )
    tally = Tally(starts, counts, np.full(len(starts), variance), np.array(total))

    # The check's noise decided that these cells are used, so the intervals leave it out.
    deviations = np.array([rest.deviation, *[offsets.deviation] * layout.dimension])
    sums = np.column_stack([rest.values, offsets.values])
    return tally, box_pool(
        session.domain,
        lower,
        upper,
        sums=sums,
        noise=_simulated(sums, deviations),
        located=earlier(starts, starts + tally.sizes) > WORTH_LOCATING * fewest,
        laplace=np.array(meter.budget.pure),
    )


def _simulated(sums: Floats, deviations: Floats) -> Singles:
    rng = np.random.default_rng(int(fingerprint({"sums": sums})))
    return (rng.standard_normal((*sums.shape, DRAWS)) * deviations[..., None]).astype(np.float32)


def tally_pool(tally: Tally, domain: Domain) -> Pool:
    """Points alone. Their weights are inferred only now, when the noise has most cancelled."""
    layout, deviations = Layout(domain.half_widths), np.sqrt(tally.variances)
    tree = CountTree(layout, Noisy(tally.total[:1], np.sqrt(tally.total[1])))
    tree.nodes = _grown(tree.nodes, tally)
    leaves = tree.cut(np.full(layout.depth + 1, -1.0))
    tree.observe(leaves, Noisy(tally.counts, deviations))  # type: ignore[arg-type]
    people = tree.nodes["people"][leaves]
    lower, upper = layout.boxes(tally.starts, tally.depths)
    people *= occupied(lower, upper, people, deviations, Noisy(tally.counts / deviations, 1.0))
    people *= tree.people / people.sum()
    boxes = Boxes(domain, lower, upper)
    return box_pool(
        domain,
        lower,
        upper,
        points=domain.embed(domain.nearest_inside(boxes.middles)),
        weights=people,
        spreads=boxes.radii / np.sqrt(3),
        people=people,
        leaves=np.zeros(len(people)),
    )


def early_boxes(tally: Tally, domain: Domain) -> Pool:
    """For periods of version 0.3 or earlier, whose own cells are lost.

    Their counts were spread over larger cells than these, so their people may be anywhere.
    """
    people, deviation = tally.total[0], np.sqrt(tally.total[1])
    sums, corner = people * np.eye(1, 1 + domain.dimension), domain.half_widths[None]
    return box_pool(
        domain,
        -corner,
        corner,
        sums=sums,
        noise=_simulated(sums, np.array(deviation)),
        totals=np.full(2, people),
        total_deviation=np.array(deviation),
        laplace=np.array(True),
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
