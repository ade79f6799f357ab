"""Released marginals, and the tables and counts that are read from them at no further cost."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from privopt.data.public.export import csv_text, pandas
from privopt.data.schema import Dates, Label, Labels, Range, Schema, chosen_labels
from privopt.data.whole_rows import extra_labels
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.measure.statements import rounding_of
from privopt.measure.tables import Scope, Tables
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, multiplier, tail_deviations
from privopt.privacy.limits import LARGEST_FIGURE
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.query.tables.table import Table, own_names
from privopt.query.tables.workload import names_in, subsets, varying, workload_of

MAX_CSV_CELLS = 2**26
# A printed table shows the blanks of a column, and its other extras, from this many deviations.
SHOWN = 3


@dataclass(frozen=True, eq=False)
class Selected:
    """For a lone table whose counts came with its labels, from partition selection.

    deviations: each cell's own.
    doubtful: a count near the threshold may have passed it by luck, and is then all in doubt.
    """

    deviations: Floats
    doubtful: Floats


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Marginals(Release):
    """Tables of counts that agree wherever they share columns. Made by `marginals`.

    Each interval allows for the privacy noise in one answer, and not for the sampling of people.

    Attributes
    ----------
    schema : Schema
        The columns, with any labels and bins that were found or added.
    sets : tuple of tuple of str
        The columns of each table that was asked for.
    total : Estimate
        The number of people.
    rmse : float
        The predicted root mean square error of a cell, in people.
    {statement}

    Notes
    -----
    The other fields are the saved form. ``parts`` lists the columns of each noisy
    :doc:`residual </methods/marginals>`, ``residuals`` holds their cells end to end, and
    ``deviations`` the noise that each had before it was centred. Every answer is a sum of them.
    ``extras`` says how many of each column's last labels are for blank and unlisted values. If
    there are none, ``left_out`` is the noisy number of people with such a value, and its deviation.

    Examples
    --------
    >>> rows = np.random.default_rng(0).integers(2, size=(4000, 2))
    >>> release = po.query.marginals(rows, {"smokes": 2, "coughs": 2}, k=2, epsilon=1)
    >>> release.table("smokes", "coughs").counts.round(-3).tolist()
    [[1000.0, 1000.0], [1000.0, 1000.0]]
    >>> value, low, high = release.count({"smokes": 1})
    >>> list(release.to_pandas())
    ['table', 'smokes', 'coughs', 'count', 'low', 'high', 'raised']
    >>> release.to_csv("counts.csv")
    """

    schema: Schema
    sets: tuple[tuple[str, ...], ...]
    parts: tuple[tuple[int, ...], ...]
    residuals: Floats
    deviations: Floats
    extras: tuple[int, ...] = ()
    left_out: tuple[float, float] = (0.0, 0.0)
    selected: Selected | None = None

    KIND = "query-marginals"

    def __post_init__(self) -> None:
        workload = workload_of(self.schema, self.sets, None)
        if (
            workload.schema.names != self.schema.names
            or sorted(self.parts) != sorted(workload.demand)
            or self.residuals.shape != (sum(map(workload.cells, self.parts)),)
            or self.deviations.shape != (len(self.parts),)
            or not np.abs([*self.deviations, *self.left_out]).max() <= LARGEST_FIGURE
            or self.schema.names_of(Range | Dates | Labels)
            or len(self.extras) not in (0, len(self.schema.names))
            or not all(map(lambda n, size: 0 <= n <= size, self.extras, self.schema.sizes))
            or (
                self.selected is not None
                and {own.shape for own in vars(self.selected).values()} != {self.schema.sizes}
            )
        ):
            raise ValueError("The residuals do not match the tables.")

    @property
    def total(self) -> Estimate:
        return self.count({})

    @cached_property
    def rmse(self) -> float:
        """The root of the expected squared error, over the cells of all the tables asked for."""
        workload = workload_of(self.schema, self.sets, None)
        return workload.rmse(np.array([self._parts[part][1] for part in workload.demand]))

    def table(self, *columns: str) -> Table:
        """Get a table that was asked for, or its sum over some of its columns.

        Parameters
        ----------
        *columns : str
            The columns, in the order wanted for the axes.

        Returns
        -------
        Table
            It prints as a table, and has these members.

            ``counts``, ``columns``, ``labels``
                The unbiased counts, with an axis for each column, and each axis's name and labels.
                Some counts may be negative. Use these counts for sums.
            ``deviation``, ``margin``
                A cell's standard error, and how far its 95% interval reaches above the count. The
                interval may reach less far below.
            ``estimates``, ``rows()``
                Each cell's count and the low and high ends of its interval, with none below 0.
                ``estimates`` has them as three arrays, and ``rows()`` after each cell's labels.
            ``raised``
                What was added to each negative count to make it 0.
            ``to_pandas()``
                A row for each cell, with its labels, count, low, high and raised.
            ``nonnegative()``
                The nearest counts with the same total and none below 0. They are more accurate in
                a sparse table, but they are biased and no longer agree with the other tables.
        """
        scope = self._scope(columns)
        counts, deviation = self._counts(scope)
        counts = counts.transpose([scope.index(self.schema.names.index(name)) for name in columns])
        reaches = self._reaches(counts, deviation)
        if self.selected is not None:
            reaches = self._reaches(counts, self.selected.deviations, self.selected.doubtful)
        labels, empty = tuple(map(self.schema.labels, columns)), tuple(map(self._empty, columns))
        margin = float(self._reaches(0, deviation)[1])
        return Table(columns, labels, counts, deviation, margin, reaches, empty)

    def _counts(self, scope: Scope) -> tuple[Floats, float]:
        """The table of these columns, and the deviation of each cell."""
        shape = [self.schema.sizes[at] for at in scope]
        counts, variance = np.zeros(shape), 0.0
        for part in subsets(varying(self.schema.sizes, scope)):
            residual, noise = self._parts[part]
            spread = counts.size // residual.size
            kept = [size if at in part else 1 for at, size in zip(scope, shape, strict=True)]
            counts += residual.reshape(kept) / spread
            variance += noise * math.prod(1 - 1 / size for size in residual.shape) / spread**2
        return counts, math.sqrt(variance)

    def count(self, conditions: Mapping[str, Label | Iterable[Label]]) -> Estimate:
        """Count the people who meet a condition in each of some columns.

        Parameters
        ----------
        conditions : dict
            A label or a list of labels for each column, such as ``{"sex": "F", "age": "[18, 65)"}``
            where the age is in bins. One of the released tables must hold all these columns.

        Returns
        -------
        Estimate
            The number of people, at least 0, with its 95% interval.
        """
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
        doubtful: Any = 0.0
        if self.selected is not None:
            cells = chosen.get(0, np.ones(self.schema.sizes))
            variance = float(cells @ self.selected.deviations**2)
            doubtful = cells @ self.selected.doubtful
        value, (down, up) = max(value, 0.0), self._reaches(value, math.sqrt(variance), doubtful)
        return Estimate(value, max(float(value - down), 0.0), float(value + up))

    def to_pandas(self) -> Any:
        """List every cell of every table in a data frame.

        Returns
        -------
        pandas.DataFrame
            The rows that `to_csv` writes.
        """
        check_csv_size(self.schema, self.sets)
        header, *rows = self._csv_rows()
        return pandas().DataFrame(rows, columns=header)

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each cell: its table, labels, count, low, high and raised.

        Columns that a table lacks are left blank. A negative count is written as 0, and ``raised``
        is what was added to it. For an unbiased sum of cells, subtract the sum of ``raised``.
        A label that starts like a formula gets an apostrophe, so a spreadsheet keeps it as text.

        Parameters
        ----------
        path : path
            The file to write.
        """
        check_csv_size(self.schema, self.sets)
        write_atomically(path, csv_text(self._csv_rows()).encode())

    def _csv_rows(self) -> Iterator[list[Any]]:
        names = self.schema.names
        own = own_names(["table", "count", "low", "high", "raised"], names)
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
        absent = extra_labels(self.schema.columns[name]).values()
        return chosen_labels(name, self.schema.labels(name), wanted, [*absent]).astype(float)

    def _reaches(self, counts: Any, deviations: Any, doubtful: Any = 0.0) -> tuple[Any, Any]:
        """How far down and up some counts' intervals reach, with `doubtful` people in each."""
        laplace, left_out = self.statement.laplace, self.left_out
        reach = multiplier(laplace)
        noise, rounding = reach * deviations, rounding_of(self.statement, np.maximum(counts, 0))
        # People who are left out only lower a count, so the whole risk may go on that side.
        above = left_out[0] + tail_deviations(0.05, laplace) * np.hypot(deviations, left_out[1])
        return noise + doubtful + rounding, np.maximum(noise, above) + rounding

    def _empty(self, name: str) -> frozenset[int]:
        """The column's extras that do not rise out of the noise."""
        at = self.schema.names.index(name)
        size, extras = self.schema.sizes[at], self.extras[at] if self.extras else 0
        counts, deviation = self._counts((at,))
        floor = max(SHOWN * deviation, 0.01)
        return frozenset(code for code in range(size - extras, size) if counts[code] < floor)

    def __repr__(self) -> str:
        summary = (
            f"Marginals({len(self.sets):,} table{'s' * (len(self.sets) > 1)} of about "
            f"{self.total.value:,.0f} people, "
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
