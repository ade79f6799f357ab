"""Released marginals, and the tables and counts that are read from them at no further cost."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from privopt.data.public.export import csv_text
from privopt.data.schema import Label, Schema, as_label
from privopt.errors import InputError
from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, multiplier
from privopt.numerics.simplex import onto_simplex
from privopt.privacy.limits import LARGEST_FIGURE
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.query.intervals import estimate_of, rounding_of
from privopt.query.tables.workload import names_in, subsets, varying, workload_of

MAX_CSV_CELLS = 2**26


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """Counts of people, with an axis for each column.

    `counts` are for adding up: they are unbiased, so some are negative. The noise in each has the
    standard error `deviation`, and is within `margin` 95% of the time. `estimates` are for showing.
    """

    columns: tuple[str, ...]
    labels: tuple[Sequence[Label], ...]
    counts: Floats
    deviation: float
    margin: float
    _rounding: float = 0.0

    @property
    def estimates(self) -> Floats:
        """The counts raised to at least 0, and the low and high ends of their intervals."""
        counts = np.maximum(self.counts, 0)
        margins = self.margin + self._rounding * counts
        return np.maximum([counts, counts - margins, counts + margins], 0)

    @property
    def raised(self) -> Floats:
        """What `estimates` added to each count. A sum of them is unbiased with this taken off."""
        return np.maximum(-self.counts, 0)

    def nonnegative(self) -> Floats:
        """The nearest counts with the same total and none below 0.

        They are closer to the truth in a sparse table, but biased, so they have no interval.
        """
        return onto_simplex(self.counts, max(self.counts.sum(), 0))

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each cell's labels, and its count, low and high from `estimates`."""
        figures = zip(*self.estimates.reshape(3, -1).tolist(), strict=True)
        for labels, cell in zip(product(*self.labels), figures, strict=True):
            yield *labels, *cell

    def __repr__(self) -> str:
        counts = np.array2string(self.estimates[0], formatter={"float_kind": "{:z9.1f}".format})
        return f"Table({' × '.join(self.columns)}, ±{self.margin:.3g})\n{counts}"


@dataclass(frozen=True, repr=False, eq=False)
class Marginals(Release):
    """Tables of counts that agree wherever they share columns.

    `parts` lists the columns of each noisy residual, `residuals` holds their cells end to end, and
    `deviations` the noise that each had before it was centred. Every answer is a sum of them.
    """

    schema: Schema
    sets: tuple[tuple[str, ...], ...]
    parts: tuple[tuple[int, ...], ...]
    residuals: Floats
    deviations: Floats

    KIND = "query-marginals"

    def __post_init__(self) -> None:
        workload = workload_of(self.schema, self.sets, None)
        if (
            workload.schema.names != self.schema.names
            or sorted(self.parts) != sorted(workload.demand)
            or self.residuals.shape != (sum(map(workload.cells, self.parts)),)
            or self.deviations.shape != (len(self.parts),)
            or np.abs(self.deviations).max() > LARGEST_FIGURE
        ):
            raise ValueError("The residuals do not match the tables.")

    @property
    def total(self) -> Estimate:
        """The number of people."""
        return self.count({})

    @cached_property
    def rmse(self) -> float:
        """The root of the expected squared error, over the cells of all the tables asked for."""
        workload = workload_of(self.schema, self.sets, None)
        return workload.rmse(np.array([self._parts[part][1] for part in workload.demand]))

    def table(self, *columns: str) -> Table:
        """A table that was asked for, or a margin of one, with its axes in the order given."""
        scope = self._scope(columns)
        shape = [self.schema.sizes[at] for at in scope]
        counts, variance = np.zeros(shape), 0.0
        for part in subsets(varying(self.schema.sizes, scope)):
            residual, noise = self._parts[part]
            spread = counts.size // residual.size
            kept = [size if at in part else 1 for at, size in zip(scope, shape, strict=True)]
            counts += residual.reshape(kept) / spread
            variance += noise * math.prod(1 - 1 / size for size in residual.shape) / spread**2
        counts = counts.transpose([scope.index(self.schema.names.index(name)) for name in columns])
        labels, deviation = tuple(map(self.schema.labels, columns)), math.sqrt(variance)
        margin = multiplier(self.statement.rho is None) * deviation
        return Table(columns, labels, counts, deviation, margin, rounding_of(self.statement))

    def count(self, conditions: Mapping[str, Label | Iterable[Label]]) -> Estimate:
        """The people who have, in each column named, the label given or one of a list of labels."""
        if not isinstance(conditions, Mapping):
            raise InputError("Give each column's label or labels, such as {'sex': 'F'}.")
        scope, names = self._scope(conditions), self.schema.names
        chosen = {at: self._indicator(names[at], conditions[names[at]]) for at in scope}
        value = variance = 0.0
        for part in subsets(varying(self.schema.sizes, scope)):
            residual, noise = self._parts[part]
            for at in reversed(part):
                residual = residual @ chosen[at]
                noise *= chosen[at].var() * len(chosen[at])
            spread = math.prod(chosen[at].mean() for at in scope if at not in part)
            value += float(residual * spread)
            variance += noise * spread**2
        return estimate_of(value, math.sqrt(variance), self.statement)

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each cell of each table. Columns that a table lacks are left blank."""
        check_csv_size(self.schema, self.sets)
        write_atomically(path, csv_text(self._csv_rows()).encode())

    def _csv_rows(self) -> Iterator[list[Any]]:
        names = self.schema.names
        own = ["table", "count", "low", "high", "raised"]
        while {name.casefold() for name in names} & set(own):
            own = [f"_{name}" for name in own]
        yield [own[0], *names, *own[1:]]
        for columns in self.sets:
            table, title = self.table(*columns), " & ".join(columns)
            # Digits far below the noise say nothing.
            digits = max(0, 2 - math.floor(math.log10(table.deviation or 1)))
            cells_raised = zip(table.rows(), table.raised.ravel().tolist(), strict=True)
            for (*labels, count, low, high), raised in cells_raised:
                cells = dict(zip(columns, labels, strict=True))
                yield [
                    title,
                    *map(cells.get, names),
                    *(round(x, digits) for x in (count, low, high, raised)),
                ]

    @cached_property
    def _parts(self) -> dict[Scope, tuple[Floats, float]]:
        """Each residual, and the variance of its noise."""
        residuals = Tables(self.schema.sizes, self.parts).split(self.residuals).values()
        pairs = zip(residuals, (self.deviations**2).tolist(), strict=True)
        return dict(zip(self.parts, pairs, strict=True))

    def _scope(self, columns: Iterable[str]) -> Scope:
        names = names_in(self.schema, columns)
        scope = tuple(sorted(map(self.schema.names.index, names)))
        if varying(self.schema.sizes, scope) not in self._parts:
            raise InputError(
                f"No table in this release holds {', '.join(names)} together. "
                "Ask about fewer columns, or release that table."
            )
        return scope

    def _indicator(self, name: str, wanted: Label | Iterable[Label]) -> Floats:
        labels = self.schema.labels(name)
        chosen = np.zeros(len(labels))
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        for label in map(as_label, wanted if several else [wanted]):  # type: ignore[arg-type]
            if label not in labels:
                raise InputError(
                    f"The column {name!r} has no label {label!r}. Choose from "
                    f"{', '.join(map(repr, labels[:8]))}{', ...' * (len(labels) > 8)}."
                )
            chosen[labels.index(label)] = 1
        return chosen

    def __repr__(self) -> str:
        summary = (
            f"Marginals({len(self.sets):,} tables of about {self.total.value:,.0f} people, "
            f"RMSE {self.rmse:.4g}; {self.statement.guarantee})"
        )
        return "\n".join([summary, *self.statement.findings])


def check_csv_size(schema: Schema, sets: Iterable[Sequence[str]]) -> None:
    rows = sum(math.prod(len(schema.labels(name)) for name in table) for table in sets)
    if rows * (len(schema.names) + 4) > MAX_CSV_CELLS:
        raise InputError(
            f"These tables have {rows:,} rows, and a CSV file of them would pass the limit of "
            f"{MAX_CSV_CELLS:,} cells. Save the release, and read single tables from it in Python."
        )
