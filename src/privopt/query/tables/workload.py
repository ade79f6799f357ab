"""Which tables are wanted, and how much each residual matters to them.

A set of columns has a *residual*: its table with the mean taken out along every axis. A table is
the sum of its subsets' residuals, each spread evenly over the missing axes, and these parts are
orthogonal (Xiao, He, Zhang and Kifer's ResidualPlanner).
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from privopt.data.schema import Dates, Labels, Range, Schema
from privopt.errors import InputError, check_count
from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats

Sets: TypeAlias = Iterable[str | Sequence[str]] | Mapping[Any, float]

MAX_TABLES = 50_000
MAX_ORDER = 12
MAX_SUBSETS = 2**20
MAX_CELLS = 2**26
WEIGHTS = (1e-6, 1e6)
# Plans suppose this many codes in a column whose bins or labels are yet to be found.
UNKNOWN_SIZE = 10


@dataclass(frozen=True)
class TableWorkload:
    """The squared error of each cell of a table counts `weights[table]` times."""

    schema: Schema
    weights: dict[Scope, float]
    sets: tuple[tuple[str, ...], ...]  # The same tables, as the caller named them.

    def cells(self, scope: Scope) -> int:
        return cells_of(self.schema.sizes, scope)

    @cached_property
    def demand(self) -> dict[Scope, float]:
        """The weighted squared error that noise of variance 1 on each residual would cause."""
        sizes = self.schema.sizes
        spread: dict[Scope, float] = defaultdict(float)
        for table, weight in self.weights.items():
            per_cell = weight / self.cells(table)
            for subset in subsets(varying(sizes, table)):
                spread[subset] += per_cell
        return {
            subset: total * math.prod(sizes[at] * (sizes[at] - 1) for at in subset)
            for subset, total in spread.items()
        }

    @cached_property
    def largest(self) -> list[Scope]:
        """The residuals whose columns are not all in another."""
        inner = {
            part for scope in self.demand if scope for part in combinations(scope, len(scope) - 1)
        }
        return [scope for scope in self.demand if scope not in inner]

    def on(self, schema: Schema) -> "TableWorkload":
        """The same tables, where the columns have other labels."""
        return _within_limits(TableWorkload(schema, self.weights, self.sets))

    def rmse(self, variances: Floats) -> float:
        """Over the cells of all tables, given the variance of each residual's noise."""
        cells = sum(weight * self.cells(table) for table, weight in self.weights.items())
        return math.sqrt(np.fromiter(self.demand.values(), float) @ variances / cells)


def workload_of(schema: Schema, sets: Sets | None, k: int | None) -> TableWorkload:
    """Check a request. The workload's schema has only the columns that are in some table."""
    listed = isinstance(sets, Iterable) and not isinstance(sets, str)
    if not (listed if k is None else sets is None):
        raise InputError(
            "Give either k, for every table of k columns, or sets, a list of tables such as "
            "[('sex', 'age'), ('region',)]."
        )
    if sets is None:
        sets = combinations(schema.names, check_count("k", k, len(schema.names)))
    pairs = sets.items() if isinstance(sets, Mapping) else ((table, 1) for table in sets)
    asked = [(names_in(schema, table), weight) for table, weight in islice(pairs, MAX_TABLES + 1)]
    if len(asked) > MAX_TABLES:
        raise InputError(f"The limit is {MAX_TABLES:,} tables. Lower k, or name fewer columns.")
    if not asked or not all(table for table, _ in asked):
        raise InputError("Name at least one table, and at least one column in each.")
    used = {name for table, _ in asked for name in table}
    columns = schema.columns | dict.fromkeys(schema.names_of(Range | Dates | Labels), UNKNOWN_SIZE)
    schema = Schema({name: column for name, column in columns.items() if name in used})
    place = {name: at for at, name in enumerate(schema.names)}
    weights, named = {}, {}
    for table, weight in asked:
        if not isinstance(weight, Real) or not WEIGHTS[0] <= float(weight) <= WEIGHTS[1]:
            raise InputError(f"A table's weight must be from {WEIGHTS[0]:g} to {WEIGHTS[1]:g}.")
        scope = tuple(sorted(place[name] for name in table))
        weights[scope], named[scope] = float(weight), table
    return _within_limits(TableWorkload(schema, weights, tuple(named.values())))


def names_in(schema: Schema, table: str | Iterable[str]) -> tuple[str, ...]:
    names = tuple(table) if isinstance(table, Iterable) and not isinstance(table, str) else (table,)
    for name in names:
        if not isinstance(name, str) or name not in schema.columns:
            raise InputError(f"There is no column {name!r}. Choose from {', '.join(schema.names)}.")
    if len(set(names)) < len(names):
        raise InputError(f"{', '.join(names)} names a column twice. Name each one once.")
    return names


def _within_limits(workload: TableWorkload) -> TableWorkload:
    if max(map(len, workload.weights)) > MAX_ORDER:
        raise InputError(f"A table has at most {MAX_ORDER} columns. Ask for smaller tables.")
    if sum(2 ** len(table) for table in workload.weights) > MAX_SUBSETS:
        raise InputError(
            f"The tables have over {MAX_SUBSETS:,} margins between them, which is the limit. "
            "Ask for fewer tables, or fewer columns in each."
        )
    if (
        max(sum(map(workload.cells, some)) for some in (workload.weights, workload.demand))
        > MAX_CELLS
    ):
        raise InputError(
            f"The tables and their margins have over {MAX_CELLS:,} cells, which is the limit. "
            "Ask for fewer or smaller tables, or use wider bins."
        )
    return workload


def cells_of(sizes: Sequence[int], scope: Scope) -> int:
    return math.prod(sizes[at] for at in scope)


def varying(sizes: Sequence[int], scope: Iterable[int]) -> Scope:
    """A column with one value has no residual, and adds nothing to a table."""
    return tuple(sorted(at for at in scope if sizes[at] > 1))


def subsets(scope: Scope) -> list[Scope]:
    return [part for order in range(len(scope) + 1) for part in combinations(scope, order)]


def subsets_among(scope: Scope, family: Container[Scope]) -> list[Scope]:
    """The subsets that are in a family closed under taking subsets, each after its own subsets."""
    found: list[Scope] = [()]
    for at in scope:
        found += [(*part, at) for part in found if (*part, at) in family]
    return found
