"""A model's variables: each column at its full detail, and with neighbouring codes grouped.

A table of coarse variables has few cells, so it stands out from noise that would drown the full
one. The groups come from noisy counts, and private selection decides whether they are of use.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise, starmap

import numpy as np

from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.query.tables.workload import cells_of

# The numbers of groups. One is used if the column has at least twice as many codes.
LEVELS = (3, 9, 27, 81)


@dataclass(frozen=True, eq=False)
class Variable:
    """`groups` gives the variable's value for each code of its column."""

    column: int
    groups: Ints

    @cached_property
    def size(self) -> int:
        return int(self.groups[-1]) + 1

    @cached_property
    def first_codes(self) -> Ints:
        return np.searchsorted(self.groups, np.arange(self.size))

    def is_grouping_of(self, codes: int) -> bool:
        steps = np.diff(self.groups, prepend=-1)
        return steps.shape == (codes,) and steps[0] == 1 and bool(np.isin(steps, (0, 1)).all())

    def given(self, finer: "Variable") -> Ints:
        """Its value for each value of a finer variable of the same column."""
        return self.groups[finer.first_codes]


def variables_of(column: int, counts: Floats) -> list[Variable]:
    """From fine to coarse. Groups are nested, and made by halving the heaviest one each time."""
    below = np.concatenate([[0], np.cumsum(counts)])
    cuts, found = np.array([0, len(counts)]), []
    for level in (level for level in LEVELS if 2 * level <= len(counts)):
        while len(cuts) <= level:
            at = int(np.where(np.diff(cuts) > 1, np.diff(below[cuts]), -1).argmax())
            start, stop = cuts[at : at + 2]
            gaps = np.abs(below[start + 1 : stop] - (below[start] + below[stop]) / 2)
            cuts = np.insert(cuts, at + 1, start + 1 + gaps.argmin())
        found.append(Variable(column, np.repeat(np.arange(level), np.diff(cuts))))
    return [Variable(column, np.arange(len(counts))), *reversed(found)]


def are_nested(variables: Sequence[Variable], sizes: Sequence[int]) -> bool:
    """Whether each column in turn stands at full detail, and then in ever coarser groups."""
    by_column = [list(levels) for _, levels in groupby(variables, lambda each: each.column)]
    return [levels[0].column for levels in by_column] == list(range(len(sizes))) and all(
        len(levels) <= len(LEVELS) + 1
        and all(each.is_grouping_of(size) for each in levels)
        and levels[0].size == size
        and all(np.isin(b.first_codes, a.first_codes).all() for a, b in pairwise(levels))
        for levels, size in zip(by_column, sizes, strict=True)
    )


def finest(variables: Sequence[Variable], scope: Iterable[int]) -> Scope:
    """The first variable of each column in a scope, which determines the others."""
    return tuple(sorted({variables[at].column: at for at in sorted(scope)[::-1]}.values()))


def spans_of(variables: Sequence[Variable], scopes: Iterable[Scope]) -> list[slice]:
    """Where each table is, when they stand end to end."""
    sizes = [each.size for each in variables]
    starts = accumulate((cells_of(sizes, scope) for scope in scopes), initial=0)
    return list(starmap(slice, pairwise(starts)))


def places_in(variables: Sequence[Variable], axes: Scope, scope: Scope) -> Labels:
    """For each cell in the table of `axes`, its cell in that of a scope which they determine."""
    strides, stride = {}, 1
    for each in (variables[at] for at in reversed(scope)):
        strides[each.column] = each, stride
        stride *= each.size
    places = np.zeros(1, np.int32)
    for held in (variables[at] for at in reversed(axes)):
        if held.column in strides:
            each, stride = strides[held.column]
            places = ((each.given(held) * stride).astype(np.int32)[:, None] + places).ravel()
        else:
            places = places[None].repeat(held.size, axis=0).ravel()
    return places
