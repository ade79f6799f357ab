"""A released summary of a table's columns by group. Every question to it is free."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from numbers import Real
from types import EllipsisType
from typing import Any

import numpy as np

from privopt.data.binning import as_dates
from privopt.data.public.display import html_with_notes, text_table
from privopt.data.public.export import csv_text, pandas
from privopt.data.schema import Label, chosen_labels
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.measure.statements import rounding_of
from privopt.numerics.arrays import Flags, Floats
from privopt.numerics.estimate import Estimate, Estimates, multiplier
from privopt.privacy.limits import LARGEST_FIGURE, check_writable
from privopt.privacy.meter import UNIT
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.summarizing.figures import CappedEstimate, ColumnCounts, GroupCells
from privopt.summarizing.groups import chosen_groups, group_labels
from privopt.summarizing.profiles import EVERYBODY, profiles_of

# Groups side by side in a terminal.
ACROSS = 4

ENTRIES = {
    "group": """
        group : label, list, tuple or dict, optional
            One of `groups`, a list of labels to take together, or a mapping such as
            ``{"ward": "east"}``. Without it, the figure is for everybody.
    """,
    "column": """
        column : str
            A column of numbers or dates, or of labels that are all numbers, such as ratings.
    """,
    "sizes": """
        sizes : ndarray of shape (n_groups,)
            The size of each of `groups`, with 95% intervals in ``sizes.low`` and ``sizes.high``.
    """,
    "caps": """
        caps : dict
            For each numeric column, the low and high value at which means and totals cap it.
    """,
}


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False)
class TableSummary(Release):
    """Sizes, means, totals, shares and quantiles, for each group and for everybody.

    `privopt.query.summarize` makes one, and questions to it spend nothing. Each figure is an
    `Estimate`, whose 95% interval covers the privacy noise and not the sampling of the people.

    Attributes
    ----------
    groups : list
        Each group's label, or its tuple of labels if several columns make the groups. A cluster's
        or a site's label is its number. None is everybody whose label is blank or not listed, or
        who reaches no site.
    by : dict
        Each column that makes the groups, with its labels.
    {sizes}
    {caps}
    unit : {"people", "rows"}
        What is counted.
    {statement}

    Examples
    --------
    >>> table = {"age": np.arange(6000) % 80, "sex": ["F", "M"] * 3000, "ward": [1, 2, 3] * 2000}
    >>> schema = {"age": po.Range(0, 120), "sex": ["F", "M"], "ward": [1, 2, 3]}
    >>> summary = po.query.summarize(table, schema, by="ward", person=None, epsilon=1, delta=1e-6)
    >>> round(summary.size(1).value, -3), round(summary.share("sex", "F", [1, 2]).value, 1)
    (2000.0, 0.5)
    >>> round(summary.mean("age").value, -1), round(summary.total("age").value, -5)
    (40.0, 200000.0)
    >>> summary.median("age").value < summary.quantile("age", 0.9).value
    True
    >>> summary.labels("sex")
    ['F', 'M', None, '(other)']
    >>> len(summary.to_rows()) == len(summary.to_pandas())
    True
    >>> summary.to_csv("wards.csv"); summary.report("wards.html")
    """

    by: dict[str, tuple[Label, ...]]
    strays: bool  # Whether the last label of each column in `by` is for blank and unlisted cells.
    names: tuple[str, ...]  # What to call each group, if not by its label.
    heads: Floats  # Each group's own noisy count, before it is pooled with the columns' counts.
    columns: tuple[ColumnCounts, ...]
    deviation: float  # Of the noise in every count.
    unit: str

    KIND = "query-summary"

    def __post_init__(self) -> None:
        count = math.prod(map(len, self.by.values()))
        shapes = {self.heads.shape, *(column.counts.shape[:1] for column in self.columns)}
        if shapes != {(count,)} or not count or len(self.names) not in (0, count):
            raise ValueError("There must be figures for each group.")
        if not (
            self.deviation > 0 and np.abs([*self.heads, self.deviation]).max() <= LARGEST_FIGURE
        ):
            raise ValueError("The sizes or the noise are out of range.")
        if self.unit not in ("people", "rows"):
            raise ValueError("A summary counts people or rows.")
        check_writable(*self.names)
        for name, labels in *self.by.items(), *((own.name, own.labels) for own in self.columns):
            check_writable(name, *labels)

    @property
    def groups(self) -> list[Any]:
        """Each group's label, or its tuple of labels."""
        return group_labels(self.by)

    @property
    def sizes(self) -> Estimates:
        """Of `groups`, with `low` and `high`."""
        return Estimates(*np.array([self._size(own) for own in self._each_group()]).T)

    @property
    def caps(self) -> dict[str, tuple[Any, Any]]:
        """Where each numeric column's means and totals cap its values."""
        numeric = (column for column in self.columns if len(column.order))
        return {own.name: tuple(_in_kind(own, own.caps)) for own in numeric}

    @documented(**ENTRIES)
    def size(self, group: Any = ...) -> Estimate:
        """Estimate the number of people in a group, or of rows if `unit` is "rows".

        Parameters
        ----------
        {group}

        Returns
        -------
        Estimate
            The size, with its interval.
        """
        return self._size(self._chosen(group))

    @documented(**ENTRIES)
    def mean(self, column: str, group: Any = ...) -> Estimate:
        """Estimate a column's mean, among the cells that hold a number.

        Values are first :doc:`capped </methods/summaries>`. Where people are counted, this is the
        mean over people of each person's own mean.

        Parameters
        ----------
        {column}
        {group}

        Returns
        -------
        Estimate
            The mean, which for dates is a date. Its ``capped`` holds the low and the high cap.
        """
        return self._capped(self._numbers(column), self._chosen(group))

    @documented(**ENTRIES)
    def total(self, column: str, group: Any = ...) -> Estimate:
        """Estimate the sum of a column's capped numbers.

        Where people are counted, each person adds the mean of their rows. To add up the rows
        themselves, give `most_rows` to `privopt.query.summarize`.

        Parameters
        ----------
        column : str
            A column of numbers. Dates have no total.
        {group}

        Returns
        -------
        Estimate
            The sum. Its ``capped`` holds the low and the high cap.
        """
        own = self._numbers(column)
        if own.dates:
            raise InputError(f"{own.name!r} holds dates, which have no total. Ask for their mean.")
        return self._capped(own, self._chosen(group), mean=False)

    @documented(**ENTRIES)
    def share(self, column: str, label: Any, group: Any = ...) -> Estimate:
        """Estimate the fraction of a whole group, blanks included, that has a label.

        Parameters
        ----------
        column : str
            Any column of the summary.
        label : label or list
            One or more of the column's `labels`. None is a blank.
        {group}

        Returns
        -------
        Estimate
            The share, from 0 to 1.
        """
        own = self._column(column)
        return self._share(own, chosen_labels(own.name, own.labels, label), self._chosen(group))

    @documented(**ENTRIES)
    def quantile(self, column: str, q: float, group: Any = ...) -> Estimate:
        """Estimate a column's quantile, among the cells that hold a number.

        Parameters
        ----------
        {column}
        q : float
            Between 0 and 1, such as 0.9 for the 90th percentile.
        {group}

        Returns
        -------
        Estimate
            The quantile. Its interval is at least one bin wide. An end is infinite if the quantile
            might lie beyond the column's bounds.
        """
        if not isinstance(q, Real) or not 0 < q < 1:
            raise InputError(f"q must be between 0 and 1, such as 0.5 for the median, not {q!r}.")
        own = self._numbers(column)
        return Estimate(
            *_in_kind(own, self._cells(own.counts, self._chosen(group)).quantile(own, float(q)))
        )

    @documented(**ENTRIES)
    def median(self, column: str, group: Any = ...) -> Estimate:
        """Estimate a column's median. For a skewed column it is far more precise than the mean.

        Parameters
        ----------
        {column}
        {group}

        Returns
        -------
        Estimate
            The `quantile` at 0.5.
        """
        return self.quantile(column, 0.5, group)

    def labels(self, column: str) -> list[Label]:
        """List the labels that `share` takes.

        Parameters
        ----------
        column : str
            Any column of the summary.

        Returns
        -------
        list
            The column's labels or bins, and then those for blank and invalid values.
        """
        return list(self._column(column).labels)

    def to_rows(self) -> list[dict[str, Any]]:
        """List each group's size, and each column's mean, quartiles or shares.

        Returns
        -------
        list of dict
            A row for each group and figure, with the group's labels, "column", "figure", "label",
            "value", "low", "high" and "capped". A figure that is a date is under "date",
            "date_low" and "date_high", so that "value" is always a number.
        """
        ends = ["value", "low", "high"]
        days = ["date", "date_low", "date_high"] * any(column.dates for column in self.columns)
        own = ["column", "figure", "label", *ends, *days, "capped"]
        titles = [f"{name} (group)" if name in own else name for name in self.by]
        groups = [*zip(product(*self.by.values()), self._each_group(), strict=True)] * bool(self.by)
        rows = []
        for labels, chosen in (*groups, ((EVERYBODY,) * len(titles), self._chosen(...))):
            for column, figure, label, found in self._figures(chosen):
                row = dict.fromkeys([*titles, *own]) | dict(zip(titles, labels, strict=True))
                row |= {"column": column and column.name, "figure": figure, "label": label}
                if column and figure == "mean":
                    row["capped"] = f"at {column.caps_text}"
                if isinstance(found.value, np.datetime64):
                    rows.append(row | dict(zip(days, np.array(found).tolist(), strict=True)))
                else:
                    rows.append(row | dict(zip(ends, found, strict=True)))
        return rows

    def to_pandas(self) -> Any:
        """Give `to_rows` as a data frame.

        Returns
        -------
        pandas.DataFrame
            The same rows.
        """
        return pandas().DataFrame(self.to_rows())

    def to_csv(self, path: FilePath) -> None:
        """Write `to_rows` as a CSV file, in which a spreadsheet takes no label for a formula.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        rows = self.to_rows()
        write_atomically(path, csv_text([rows[0], *(row.values() for row in rows)]).encode())

    def report(self, path: FilePath, *, title: str | None = None) -> None:
        """Write an HTML page that describes each group. The page works offline.

        Parameters
        ----------
        path : str or path
            The file to write.
        title : str, optional
            The page's title.
        """
        from privopt.report.groups import write_page  # Jinja is slow to import.

        template, usual, content = self._page()
        write_page(path, template, title or usual, self.statement, **content)

    def __repr__(self) -> str:
        profiles = profiles_of(self)
        tables = "\n\n".join(text_table(block, 2) for block in profiles.blocks(ACROSS))
        return "\n".join([tables, *self._notes(profiles.notes)])

    def _repr_html_(self) -> str:
        profiles = profiles_of(self)
        return self._as_html(profiles.blocks(2 * ACROSS), profiles.notes)

    def _as_html(self, tables: list[list[list[str]]], notes: list[str]) -> str:
        return html_with_notes(tables, self._notes(notes))

    def _notes(self, own: list[str]) -> list[str]:
        guarantee = f"The brackets hold 95% intervals. Guarantee: {self.statement.guarantee}."
        return [*own, guarantee, *self.statement.findings]

    def _page(self) -> tuple[str, str, dict[str, Any]]:
        """The page's template, its usual title, and its content."""
        title = f"Summary by {' and '.join(self.by)}" if self.by else "Summary"
        return "groups", title, {"profiles": profiles_of(self), "costs": None}

    def _figures(self, chosen: Flags) -> Iterator[tuple[ColumnCounts | None, str, Label, Estimate]]:
        yield None, self.unit, None, self._size(chosen)
        for own in self.columns:
            first = 0 if own.split is None else len(own.labels) - own.extras
            if own.split is not None:
                cells = self._cells(own.counts, chosen)
                yield own, "mean", None, self._capped(own, chosen)
                for figure, q in (("25%", 0.25), ("median", 0.5), ("75%", 0.75)):
                    yield own, figure, None, Estimate(*_in_kind(own, cells.quantile(own, q)))
            for at, label in enumerate(own.labels[first:], first):
                share = self._share(own, np.arange(len(own.labels)) == at, chosen)
                yield own, "share", label, share

    @cached_property
    def _pooled(self) -> tuple[Floats, float]:
        """Each group's size and its variance. Every column's cells add up to it too."""
        every = [self.heads[:, None], *(each for own in self.columns for each in own.histograms)]
        precisions = np.array([1 / each.shape[1] for each in every])
        sums = np.array([each.sum(axis=1) for each in every])
        return precisions @ sums / precisions.sum(), self.deviation**2 / float(precisions.sum())

    @property
    def _laplace(self) -> bool:
        return self.statement.laplace

    def _size(self, chosen: Flags) -> Estimate:
        sizes, variance = self._pooled
        value = max(float(sizes[chosen].sum()), 0.0)
        margin = multiplier(self._laplace) * math.sqrt(variance * chosen.sum())
        return Estimate(value, max(value - margin, 0.0), value + margin + self._slack(value))

    def _capped(self, own: ColumnCounts, chosen: Flags, mean: bool = True) -> Estimate:
        found = self._cells(own.histograms[-1], chosen).within_caps(own, mean)
        if any(own.binding):
            found = self._as_far_as_the_bounds(own, chosen, found, mean)
        estimate = CappedEstimate(*_in_kind(own, found))
        estimate.capped = tuple(_in_kind(own, own.caps))
        return estimate

    def _as_far_as_the_bounds(
        self, own: ColumnCounts, chosen: Flags, found: Estimate, mean: bool
    ) -> Estimate:
        """Where a cap binds, those beyond it may be anywhere up to the bound."""
        cells, every = self._cells(own.counts, chosen), np.arange(len(own.labels))
        filled = max(cells.total(np.isin(every, own.order).astype(float)).low, 1) if mean else 1
        bounds, ends = (own.highs[0], own.lows[-1]), [found.low, found.high]
        for side in np.flatnonzero(own.binding):
            beyond = cells.total(np.isin(every, own.beyond_caps[side]).astype(float)).high
            ends[side] += max(beyond, 0) * (bounds[side] - own.caps[side]) / filled
        return Estimate(found.value, *(np.clip(ends, *bounds) if mean else np.array(ends)).tolist())

    def _share(self, own: ColumnCounts, cells: Flags, chosen: Flags) -> Estimate:
        return self._cells(own.counts, chosen).ratio(
            cells.astype(float), np.ones(len(cells)), 0.0, 1.0
        )

    def _cells(self, histogram: Floats, chosen: Flags) -> GroupCells:
        (sizes, variance), counts, count = self._pooled, histogram[chosen].sum(0), chosen.sum()
        counts += (sizes[chosen].sum() - counts.sum()) / len(counts)
        reach, slack = multiplier(self._laplace), self._slack(abs(counts.sum()))
        return GroupCells(counts, count * self.deviation**2, count * variance, reach, slack)

    def _slack(self, size: float) -> float:
        """Weights round down, and so does their split between two values."""
        return float(rounding_of(self.statement, size) + size / UNIT)

    def _each_group(self) -> Iterator[Flags]:
        return (np.arange(len(self.heads)) == at for at in range(len(self.heads)))

    def _chosen(self, group: Any) -> Flags:
        if isinstance(group, EllipsisType) or (group is None and not self.by):
            return np.ones(len(self.heads), np.bool_)
        return chosen_groups(self.by, group)

    def _column(self, name: str) -> ColumnCounts:
        for column in self.columns:
            if column.name == name:
                return column
        choices = ", ".join(column.name for column in self.columns)
        raise InputError(f"There is no column {name!r}. Choose from {choices}.")

    def _numbers(self, name: str) -> ColumnCounts:
        if not len((column := self._column(name)).order):
            raise InputError(f"{name!r} holds labels, and not numbers. Ask for a label's share.")
        return column


def _in_kind(column: ColumnCounts, figures: Any) -> list[Any]:
    """Dates as dates. An interval's ends round outwards, and an infinite one is NaT."""
    if not column.dates:
        return list(figures)
    days = (
        [np.rint(figures[0]), np.floor(figures[1]), np.ceil(figures[2])]
        if len(figures) == 3
        else figures
    )
    return list(as_dates(np.where(np.isfinite(days), days, np.nan)))
