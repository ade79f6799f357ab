"""A released model of a table, and the rows that are drawn from it at no further cost."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.public.export import csv_text
from privopt.data.schema import Bins, Column, Range, Schema
from privopt.errors import check_count
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.query.synthesis.junction import JunctionTree, MarkovGraph
from privopt.query.synthesis.variables import Variable, are_nested, column_sizes, edges_of, finest
from privopt.query.tables.workload import cells_of

MAX_SAMPLE_CELLS = 2**26
# Above any model that is fitted, so that a damaged file cannot exhaust memory.
MAX_MODEL_CELLS = 2**23


@dataclass(frozen=True, repr=False, eq=False)
class Synthetic(Release):
    """A distribution over rows: a product of small tables.

    Variable i is column `columns[i]` with its codes gathered into `groups[i]`. Each of `scopes`
    lists the variables of a table, and `potentials` holds the tables' logarithms end to end.
    """

    schema: Schema
    method: str
    people: float
    columns: tuple[int, ...]
    groups: tuple[Ints, ...]
    scopes: tuple[tuple[int, ...], ...]
    potentials: Floats

    KIND = "query-synthetic"

    def __post_init__(self) -> None:
        variables = self._variables
        sizes = [each.size for each in variables]
        if not (
            are_nested(variables, column_sizes(self.schema))
            and all(0 <= at < len(variables) for scope in self.scopes for at in scope)
            and all(len(finest(variables, scope)) == len(scope) for scope in self.scopes)
            and self.potentials.shape == (sum(cells_of(sizes, scope) for scope in self.scopes),)
            and np.isfinite([self.people, np.abs(self.potentials).sum()]).all()
            and MarkovGraph(variables, self.scopes).cells() <= MAX_MODEL_CELLS
        ):
            raise ValueError("The model does not match its schema.")

    @property
    def tables(self) -> tuple[tuple[str, ...], ...]:
        """The sets of columns that were measured together. Other relations follow from these."""
        names = [self.schema.names[column] for column in self.columns]
        sets = (tuple(names[at] for at in scope) for scope in self.scopes if len(scope) > 1)
        return tuple(dict.fromkeys(sets))

    def sample(self, rows: int | None = None, *, seed: int = 0) -> dict[str, NDArray[Any]]:
        """Each column's labels or numbers, for a data frame. By default, a row for each person."""
        rng = np.random.default_rng(seed)
        columns = zip(self.schema.columns.items(), self._draw(rows, rng), strict=True)
        return {name: _values(kind, codes, rng) for (name, kind), codes in columns}

    def to_csv(self, path: FilePath, rows: int | None = None, *, seed: int = 0) -> None:
        """Write `sample`, so that a spreadsheet takes no label for a formula."""
        table = self.sample(rows, seed=seed)
        lines = zip(*(values.tolist() for values in table.values()), strict=True)
        write_atomically(path, csv_text(chain([table], lines)).encode())

    def _draw(self, rows: int | None, rng: np.random.Generator) -> Labels:
        rows = check_rows(self.schema, max(round(self.people), 1) if rows is None else rows)
        return JunctionTree(self._variables, self.scopes).sample(self.potentials, rows, rng)

    @cached_property
    def _variables(self) -> list[Variable]:
        return [Variable(*each) for each in zip(self.columns, self.groups, strict=True)]

    def __repr__(self) -> str:
        summary = (
            f"Synthetic({self.method} model of {len(self.schema.names)} columns and about "
            f"{self.people:,.0f} people; {self.statement.guarantee})"
        )
        return "\n".join([summary, *self.statement.findings])


def most_rows(schema: Schema) -> int:
    return MAX_SAMPLE_CELLS // len(schema.names)


def check_rows(schema: Schema, rows: int) -> int:
    return check_count("rows, in one sample of this many columns,", rows, most_rows(schema))


def _values(kind: Column, codes: Labels, rng: np.random.Generator) -> NDArray[Any]:
    """What a cell with each code might hold. A number is uniform in its bin."""
    if isinstance(kind, int):
        return codes.astype(np.int64)
    if isinstance(kind, tuple):
        plain = len(set(map(type, kind))) == 1 and not isinstance(kind[0], str)
        return np.array(kind, None if plain else object)[codes]
    edges = edges_of(kind) if isinstance(kind, Range) else np.array(kind.edges)
    low, high = edges[codes], edges[codes + 1]
    if isinstance(kind, Bins) and (edges % 1 == 0).all() and np.abs(edges).max() < 2**53:
        return rng.integers(low.astype(np.int64), high.astype(np.int64))
    return np.minimum(rng.uniform(low, high), np.nextafter(high, low))
