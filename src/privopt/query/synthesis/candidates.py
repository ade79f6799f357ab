"""The tables that a model may be built from. They are listed from public and noisy facts alone."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, product

from privopt.measure.tables import Scope
from privopt.query.synthesis.variables import Variable

# Of each order. Every set may have one candidate and a pair two, and further ones fit within these.
MAX_CANDIDATES = 3000
MAX_CELLS = 2**21
# Cells in one table. Every pair of columns has a table as small as the first.
COARSEST, LARGEST = 25, 2**16
# Where not all can be listed, tables with this many deviations of people a cell come first.
TYPICAL_CELL = 4
# Where one column nearly determines another, the people are in about the root of a table's cells.
# If those would hold this many deviations each, the table may be this many times larger.
SPARSE_CELL, SPARSE_GROWTH = 8, 8


def candidates(variables: Sequence[Variable], sets: Sequence[Scope], signal: float) -> list[Scope]:
    """Tables of these sets of columns, at the levels of detail that suit the noise.

    `signal` is the number of people, in deviations of one measurement.
    """
    sizes = [each.size for each in variables]
    levels: dict[int, list[int]] = {}
    for at, each in enumerate(variables):
        levels.setdefault(each.column, []).append(at)
    found: list[Scope] = []
    most = min(max((signal / SPARSE_CELL) ** 2, signal), SPARSE_GROWTH * signal)
    for order in sorted(set(map(len, sets))):
        peers = [columns for columns in sets if len(columns) == order]
        room, count = MAX_CELLS // len(peers), max(1, MAX_CANDIDATES // len(peers))
        limit = max(COARSEST, min(most, room, LARGEST))
        ideal = min(signal / TYPICAL_CELL, limit)
        for columns in peers:
            scopes = product(*(levels[column] for column in columns))
            shapes = product(*([sizes[at] for at in levels[column]] for column in columns))
            cells = dict(zip(scopes, map(math.prod, shapes), strict=True))
            fitting = [scope for scope in cells if cells[scope] <= limit]
            fitting.sort(key=lambda scope: abs(math.log(cells[scope] / ideal)))
            found += fitting[:count]
            # Grouping can hide all that one column's labels say of another's.
            if order == 2 and (full := next(iter(cells))) in fitting[count:]:
                found.append(full)
    return found


def triples_near(columns: Sequence[int], pairs: Iterable[Scope]) -> list[Scope]:
    """Where triples are too many to list: chains of two pairs, and then a pair with any column."""
    pairs = sorted(set(pairs))
    chains = ({*one, *other} for one, other in combinations(pairs, 2))
    others = ({*pair, column} for column in columns for pair in pairs)
    found = dict.fromkeys(tuple(sorted(some)) for some in (*chains, *others) if len(some) == 3)
    return list(found)[:MAX_CANDIDATES]
