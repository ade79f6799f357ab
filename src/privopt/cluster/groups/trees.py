"""A tree for each group. Any set of groups is their leaves and points side by side.

The trees' noise is independent, so the variances of sums add up. A view keeps the numbers that its
points have in the whole, so that one table of travel costs serves them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.cluster.groups.summary import GroupSummary
from privopt.cluster.summaries.boxes import Boxes
from privopt.cluster.summaries.cells import Cells, Noise
from privopt.cluster.summaries.tree import TreeSummary
from privopt.data.domains import Domain
from privopt.data.inputs import Counting
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.siting.summary import numbered

# A tree's fields that are in units of a person.
IN_PEOPLE = (
    *("counts", "offsets", "people", "weights"),
    *("count_deviations", "level_deviations", "offset_deviation"),
)


def scaled(tree: TreeSummary, factor: float) -> TreeSummary:
    arrays: Any = {name: np.asarray(getattr(tree, name) * factor) for name in IN_PEOPLE}
    return replace(tree, **arrays)


class Independent:
    """The `Noise` of several runs of cells, end to end."""

    def __init__(self, noises: Sequence[Noise], lengths: Sequence[int]) -> None:
        self.multiplier = max(noise.multiplier for noise in noises)
        runs = (slice(*ends) for ends in pairwise(np.cumsum([0, *lengths])))
        self._parts = list(zip(noises, runs, strict=True))

    def covariance(self, forms: Floats) -> Floats:
        return np.sum([noise.covariance(forms[:, run]) for noise, run in self._parts], axis=0)

    def count_variances(self, groups: Ints, members: Ints, count: int) -> Floats:
        variances = np.zeros(count)
        for noise, run in self._parts:
            own = (run.start <= members) & (members < run.stop)
            variances += noise.count_variances(groups[own], members[own] - run.start, count)
        return variances

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.concatenate([noise.draw(rng) for noise, _ in self._parts])


@dataclass(frozen=True, repr=False, eq=False)
class GroupTrees(GroupSummary):
    """The saved arrays are each tree's own, with its group's number in front, as in "0-counts"."""

    method = "groups"

    trees: tuple[TreeSummary, ...]

    @classmethod
    def of_trees(cls, counting: Counting, trees: Sequence[TreeSummary]) -> Self:
        return cls(trees[0].domain, counting, np.ones(len(trees), np.bool_), tuple(trees))

    @classmethod
    def from_saved(
        cls, domain: Domain, details: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Self:
        counting, parts = Counting.parse(**details["counting"]), dict[str, dict[str, Any]]()
        for key, array in arrays.items():
            group, _, name = key.partition("-")
            parts.setdefault(group, {})[name] = array
        if len(parts) != counting.groups:
            raise ValueError("There must be one tree for each group.")
        trees = [TreeSummary.from_arrays(domain, parts[str(group)]) for group in range(len(parts))]
        return cls.of_trees(counting, trees)

    def check(self) -> None:
        """Each tree checks itself."""

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"{group}-{name}": array
            for group, tree in enumerate(self.trees)
            for name, array in tree.to_arrays().items()
        }

    @property
    def rectangles(self) -> Any:
        """None where several trees overlap, since those make no map."""
        return super().rectangles if self.chosen.sum() == 1 else None

    @cached_property
    def cells(self) -> Cells:
        parts = [tree.cells for tree in compress(self.trees, self.chosen)]
        arrays = [(c.boxes.lower, c.boxes.upper, c.sums, c.located, c.people) for c in parts]
        lower, upper, sums, located, people = map(np.concatenate, zip(*arrays, strict=True))
        noise = Independent([part.noise for part in parts], [len(part.sums) for part in parts])
        return Cells.everywhere(Boxes(self.domain, lower, upper), sums, noise, located, people)

    def origin_list(self) -> tuple[tuple[str, ...], Floats]:
        points = self._every_point[0]
        return numbered(points), points

    def origin_rows(self) -> Ints:
        return np.flatnonzero(self.chosen[self._every_point[2]])

    def weighted_points(self) -> tuple[Floats, Floats]:
        (points, weights, _), rows = self._every_point, self.origin_rows()
        return points[rows], weights[rows]

    @cached_property
    def simulated_noise(self) -> Floats:
        """A group has the same draw in every view."""
        return np.concatenate([tree.simulated_noise for tree in compress(self.trees, self.chosen)])

    def _weights_of(self, groups: Flags) -> Floats:
        _, weights, owners = self._every_point
        return (weights * groups[owners])[self.origin_rows()]

    @cached_property
    def _every_point(self) -> tuple[Floats, Floats, Ints]:
        """The points, weights and groups of the whole release."""
        points, weights = zip(*(tree.weighted_points() for tree in self.trees), strict=True)
        owners = np.repeat(np.arange(len(points)), [*map(len, points)])
        return np.vstack(points), np.concatenate(weights), owners
