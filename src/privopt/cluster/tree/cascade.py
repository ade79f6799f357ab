"""What the noisy counts so far say about where people are. Nothing here sees the data."""

import math

import numpy as np

from privopt.arrays import Floats, Ints, kernel
from privopt.cluster.tree.keys import KEY_BITS
from privopt.privacy.meter import Noisy

QUADRATURE = 16


class Cascade:
    def __init__(self, people: float, deviation: float) -> None:
        self.starts, self.depths, self.children = np.zeros((3, 1), np.int64)
        self.precisions = np.array([deviation**-2])
        self.evidence = people * self.precisions
        self.people = np.array([max(people, deviation)])

    def cut(self, limit: float, deepest: int) -> Ints:
        size = len(self.starts)
        room = int(4 * self.people[0] / limit) + 4 * KEY_BITS
        for name in ("starts", "depths", "children", "precisions", "evidence", "people"):
            setattr(self, name, np.pad(getattr(self, name), (0, room)))
        cells, size = _cut(
            self.starts, self.depths, self.children, self.people, size, limit, deepest
        )
        for name in ("starts", "depths", "children", "precisions", "evidence", "people"):
            setattr(self, name, getattr(self, name)[:size])
        return cells

    def observe(self, cells: Ints, counts: Noisy) -> None:
        self.precisions[cells] += counts.deviation**-2
        self.evidence[cells] += counts.values * counts.deviation**-2
        self.people = _infer(self.children, self.precisions, self.evidence, 1.0)


@kernel
def _cut(
    starts: Ints,
    depths: Ints,
    children: Ints,
    people: Floats,
    size: int,
    limit: float,
    deepest: int,
) -> tuple[Ints, int]:
    cells, stack = np.empty(len(starts), np.int64), np.zeros(KEY_BITS + 2, np.int64)
    found, height = 0, 1
    while height:
        height -= 1
        node = stack[height]
        if people[node] <= limit or depths[node] >= deepest or size + 2 > len(starts):
            cells[found] = node
            found += 1
            continue
        if not children[node]:
            children[node] = size
            for side in range(2):
                depths[size] = depths[node] + 1
                starts[size] = starts[node] + (side << (KEY_BITS - depths[size]))
                people[size] = people[node] / 2
                size += 1
        stack[height], stack[height + 1] = children[node] + 1, children[node]
        height += 2
    return cells[:found], size


@kernel
def _infer(children: Ints, precisions: Floats, evidence: Floats, spread: float) -> Floats:
    size = len(children)
    means, variances, people = np.empty(size), np.empty(size), np.empty(size)
    for node in range(size - 1, -1, -1):
        precision, total, left = precisions[node], evidence[node], children[node]
        if left:
            below = 1 / (variances[left] + variances[left + 1])
            precision += below
            total += below * (means[left] + means[left + 1])
        means[node], variances[node] = total / precision, 1 / precision
    people[0] = max(means[0], math.sqrt(variances[0]))
    for node in range(size):
        left, total = children[node], people[node]
        if left:
            part = variances[left] / (variances[left] + variances[left + 1])
            guess = means[left] + part * (total - means[left] - means[left + 1])
            deviation = math.sqrt(part * variances[left + 1])
            share = _share(guess / total, deviation / total, spread)
            people[left], people[left + 1] = total * share, total * (1 - share)
    return people


@kernel
def _share(guess: float, deviation: float, spread: float) -> float:
    if deviation > 1e3:
        return 0.5
    inside = min(max(guess, 0.0), 1.0)
    edge = min(0.02 * deviation, 0.01)
    low, high = max(inside - 3.5 * deviation, edge), min(inside + 3.5 * deviation, 1 - edge)
    first, last = math.log(low / (1 - low)), math.log(high / (1 - high))
    step = (last - first) / QUADRATURE
    mass = moment = 0.0
    for index in range(QUADRATURE):
        odds = first + (index + 0.5) * step
        share = 1 / (1 + math.exp(-odds))
        misfit = ((share - guess) ** 2 - (inside - guess) ** 2) / (2 * deviation**2)
        weight = math.exp(-min(misfit, 500.0)) / (1 + (odds / spread) ** 2)
        mass += weight
        moment += weight * share
    return moment / mass
