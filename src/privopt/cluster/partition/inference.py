"""Where the noisy counts so far say that people are. Nothing here sees the data.

Counts are pooled up the tree by inverse variance. Going down, each cell's people are shared between
its halves by the posterior mean of a tree prior. That prior leans towards the half with more
people next door, which is all there is to go by below the cells that were counted.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.partition.keys import KEY_BITS, Layout
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.compiling import kernel
from privopt.numerics.estimate import Noisy

Nodes = NDArray[Any]
NODE = np.dtype(
    [
        ("start", np.int64),
        ("depth", np.int64),
        ("child", np.int64),  # The lower half, with the upper one after it; 0 for none.
        ("precision", np.float64),  # Σ 1 / variance over this cell's own counts.
        ("evidence", np.float64),  # Σ count / variance.
        ("mean", np.float64),  # Those counts pooled with the ones below.
        ("variance", np.float64),
        ("share", np.float64),  # The lower half's share of the people.
        ("people", np.float64),
    ]
)


class Prior(NamedTuple):
    """The Cauchy prior on the log-odds of a share."""

    # Its centre, in log-ratios of the halves' surroundings. This keeps a group from smearing.
    lean: float = 0.75
    # What its scale of 1 gains as those differ from the cell itself, which sharpens edges.
    widening: float = 0.5
    # Its tails count this many times over, which keeps weight out of empty areas such as water.
    tails: float = 2.0


PRIOR = Prior()
# Surroundings are densities relative to the cell's own: the neighbour at the half's far end, those
# at its sides at SIDE_WEIGHT, and BACKGROUND, which also stands in for what lies past the border.
SIDE_WEIGHT = 0.5
BACKGROUND = 0.3
QUADRATURE_POINTS = 16


class CountTree:
    """A growing tree. Node 0 is the domain, and a node's halves come after it."""

    def __init__(self, layout: Layout, total: Noisy) -> None:
        self._layout = layout
        self.nodes: Nodes = np.zeros(1, NODE)
        self.observe(np.zeros(1, np.int64), total)

    @property
    def people(self) -> float:
        return float(self.nodes["people"][0])

    def record(self, cells: Ints, counts: Noisy) -> None:
        """Keep counts for the next `observe` to draw on."""
        self.nodes["precision"][cells] += counts.deviation**-2
        self.nodes["evidence"][cells] += counts.values * counts.deviation**-2

    def observe(self, cells: Ints, counts: Noisy) -> None:
        self.record(cells, counts)
        _pool(self.nodes)
        self._sweep(np.full(self._layout.depth + 1, np.inf))

    def grow(self, limits: Floats, expected: int) -> None:
        """Halve cells until none at depth t holds over limits[t] people.

        `expected` is about the number of cells that will give, and bounds the growth.
        """
        size = len(self.nodes)
        spare = np.zeros(4 * expected + 8 * KEY_BITS, NODE)
        # Concatenating plain bytes is far quicker than concatenating records.
        self.nodes = np.concatenate([self.nodes.view(np.uint8), spare.view(np.uint8)]).view(NODE)
        # The second sweep sees the new cells' neighbours in full detail.
        self.nodes = self.nodes[: self._sweep(limits, self._sweep(limits, size))]

    def cut(self, limits: Floats) -> Ints:
        """The largest cells that are within the limits or have no halves, in key order."""
        return _cut(self.nodes, limits)

    def _sweep(self, limits: Floats, size: int | None = None) -> int:
        layout, size = self._layout, size or len(self.nodes)
        return _sweep(self.nodes, size, layout.axes, layout.dimension, limits, PRIOR)


@kernel
def _pool(nodes: Nodes) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        precision, evidence = node.precision, node.evidence
        if node.child:
            lower, upper = nodes[node.child], nodes[node.child + 1]
            precision += 1 / (lower.variance + upper.variance)
            evidence += (lower.mean + upper.mean) / (lower.variance + upper.variance)
        node.mean, node.variance = evidence / precision if precision else 0.0, 1 / precision
    nodes[0].people = max(nodes[0].mean, math.sqrt(nodes[0].variance))


@kernel
def _sweep(
    nodes: Nodes, size: int, axes: Ints, dimension: int, limits: Floats, prior: Prior
) -> int:
    """Share people out a level at a time, adding nodes after the first `size`. Returns the size."""
    # beside[node, 2 * axis + side] is the smallest neighbour there that is no smaller than it.
    beside = np.empty((len(nodes), 2 * dimension), np.int64)
    for face in range(2 * dimension):
        beside[0, face] = -1
    queue, first, end = np.zeros(len(nodes), np.int64), 0, 1
    for depth in range(len(axes)):
        last = end
        for at in range(first, last):
            node = nodes[queue[at]]
            if not node.child and node.people > limits[depth] and size + 2 <= len(nodes):
                node.child, node.share = size, 0.5
                for side in range(2):
                    half = nodes[size]
                    half.start = node.start + (side << (KEY_BITS - 1 - depth))
                    half.depth, half.variance = depth + 1, np.inf
                    size += 1
            if node.child:
                nodes[node.child].people = node.people * node.share
                nodes[node.child + 1].people = node.people * (1 - node.share)
                queue[end], queue[end + 1] = node.child, node.child + 1
                end += 2
        for at in range(first, last):
            if nodes[queue[at]].child:
                _split_people(nodes, beside, queue[at], axes[depth], prior)
        first = last
    return size


@kernel
def _split_people(nodes: Nodes, beside: Ints, index: int, axis: int, prior: Prior) -> None:
    """Find the neighbours of a node's halves, and share its people between them."""
    node = nodes[index]
    people = max(node.people, 1e-100)
    lean = roughness = 0.0
    for side in range(2):
        around = weights = 0.0
        for face in range(beside.shape[1]):
            along = face // 2 == axis
            if along and face % 2 != side:
                beside[node.child + side, face] = node.child + 1 - side
                continue
            other, density = beside[index, face], BACKGROUND
            if other >= 0:
                if nodes[other].depth == node.depth and nodes[other].child:
                    other = nodes[other].child + (1 - side if along else side)
                density = 2 * nodes[other].people / people
                density /= 1 << (node.depth + 1 - nodes[other].depth)
            beside[node.child + side, face] = other
            around += density * (1.0 if along else SIDE_WEIGHT)
            weights += 1.0 if along else SIDE_WEIGHT
        contrast = math.log((around + BACKGROUND) / (weights + BACKGROUND))
        lean += prior.lean * contrast * (1 - 2 * side)
        roughness += abs(contrast) / 2

    lower, upper = nodes[node.child], nodes[node.child + 1]
    if lower.variance < 1e4 * people**2:
        part = lower.variance / (lower.variance + upper.variance)
        measured = lower.mean + part * (people - lower.mean - upper.mean)
        deviation = math.sqrt(part * upper.variance)
        scale = 1 + prior.widening * roughness
        node.share = posterior_share(
            measured / people, deviation / people, lean, scale, prior.tails
        )
    else:
        node.share = 1 / (1 + math.exp(-lean))
    lower.people, upper.people = people * node.share, people * (1 - node.share)


@kernel
def posterior_share(
    measured: float, deviation: float, lean: float, scale: float, tails: float
) -> float:
    """The mean of a share seen with Gaussian noise, given Cauchy(lean, scale) log-odds."""
    likeliest = min(max(measured, 0.0), 1.0)
    edge = min(max(0.01 * deviation, 1e-14), 0.003)
    reach = 3.5 * deviation + 2 * edge
    low, high = max(likeliest - reach, edge), min(likeliest + reach, 1 - edge)
    first = math.log(low / (1 - low))
    step = (math.log(high / (1 - high)) - first) / QUADRATURE_POINTS
    odds, growth = math.exp(first + step / 2), math.exp(step)
    mass = moment = 0.0
    for end in range(2):  # Each tail beyond the edge counts as one point.
        misfit = (end - likeliest) * (end + likeliest - 2 * measured) / (2 * deviation**2)
        if misfit < 12:
            beyond = math.log(1 / edge - 1) + lean * (1 - 2 * end)
            weight = tails * math.exp(-misfit) * math.atan2(scale, beyond) * scale / step
            mass += weight
            moment += weight * abs(end - edge / 10)
    for point in range(QUADRATURE_POINTS):
        share = odds / (1 + odds)
        misfit = (share - likeliest) * (share + likeliest - 2 * measured) / (2 * deviation**2)
        standardised = (first + (point + 0.5) * step - lean) / scale
        weight = math.exp(-min(misfit, 500.0)) / (1 + standardised * standardised)
        mass += weight
        moment += weight * share
        odds *= growth
    return moment / mass


@kernel
def _cut(nodes: Nodes, limits: Floats) -> Ints:
    cells, stack = np.empty(len(nodes), np.int64), np.zeros(KEY_BITS + 2, np.int64)
    found, height = 0, 1
    while height:
        height -= 1
        node = nodes[stack[height]]
        if node.child and node.people > limits[node.depth]:
            stack[height], stack[height + 1] = node.child + 1, node.child
            height += 2
        else:
            cells[found] = stack[height]
            found += 1
    return cells[:found]
