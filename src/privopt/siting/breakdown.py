"""A table of how a placement serves each group or district. It only asks the views' questions."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from privopt.data.public.display import html_table, text_table
from privopt.data.public.export import pandas
from privopt.docstrings import documented
from privopt.numerics.estimate import Estimate, figure_text
from privopt.siting.demand import ENTRIES, Demand
from privopt.siting.lists import SiteList
from privopt.siting.restoring import restored
from privopt.siting.serving import as_travel, asked_of
from privopt.siting.trips import NoMeanError

OTHERS, EVERYBODY = "(blank or other)", "(all)"


class Row(NamedTuple):
    """A figure is None if it was not asked for, or there may be nobody for it to describe."""

    group: str
    people: Estimate
    cost: Estimate | None
    coverage: Estimate | None
    unreachable: Estimate | None = None


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False)
class Breakdown:
    """A table of how sites serve each group or district. Made by `Coreset.breakdown`.

    Print it, or iterate over its rows. It prints "too few" for a group so small that the noise
    leaves it open whether anybody is in it.

    Attributes
    ----------
    rows : tuple of named tuples
        One for each group or district, and a last one for everybody. Each has the name ``group``,
        and an `Estimate` or None under ``people``, ``cost``, ``coverage`` and ``unreachable``.
    fields : tuple of str
        The fields that are shown. The mean ``cost`` needs sites with room for everybody,
        ``coverage`` needs a radius, and ``unreachable`` is shown if some place has no route.
    headings : tuple of str
        A heading for each of the `fields`, with its unit.

    Examples
    --------
    {grouped_example}
    >>> table = cs.breakdown([[0.5]], by="sex", radius=0.25)
    >>> table.to_rows()[0]["group"], round(float(table.to_pandas().loc["F", "coverage"]), 1)
    ('F', 0.5)
    """

    rows: tuple[Row, ...]
    fields: tuple[str, ...]
    headings: tuple[str, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_rows(self) -> list[dict[str, Any]]:
        """Give the table as plain values.

        Returns
        -------
        list of dict
            One for each row, with "group", "people", "people_low", "people_high", "cost" and so on.
        """
        return [
            {"group": row.group}
            | {
                name + end: None if (figure := getattr(row, name)) is None else figure[at]
                for name in self.fields[1:]
                for at, end in enumerate(("", "_low", "_high"))
            }
            for row in self.rows
        ]

    def to_pandas(self) -> Any:
        """Give the table as a data frame.

        Returns
        -------
        pandas.DataFrame
            The columns of `to_rows`, indexed by group. Its ``attrs`` holds the headings.
        """
        frame = pandas().DataFrame(self.to_rows()).set_index("group").astype(float)
        frame.attrs = dict(zip(self.fields, self.headings, strict=True))
        return frame.rename_axis(self.headings[0])

    def texts(self) -> list[tuple[str, ...]]:
        """The headings, and then each row, as they are printed.

        :meta private:
        """

        def text(figure: Estimate | None, spelled: Any) -> str:
            return "too few" if figure is None else "{} ({} to {})".format(*map(spelled, figure))

        def precise(figure: Estimate | None) -> Any:
            """With enough decimals to tell the ends apart, the same in every row."""
            if figure is None or not 1e-5 < (width := figure.high - figure.low) < math.inf:
                return partial(figure_text, digits=6)
            return f"{{:,.{max(math.ceil(1 - math.log10(width)), 0)}f}}".format

        def count(value: float) -> str:
            return f"{value:,.0f}" if self.rows[-1].people.high >= 100 else figure_text(value)

        def line(row: Row) -> tuple[str, ...]:
            forms, share = {"people": count, "cost": precise(self.rows[-1].cost)}, "{:.1%}".format
            figures = (text(getattr(row, name), forms.get(name, share)) for name in self.fields[1:])
            return row.group, *figures

        return [self.headings, *map(line, self.rows)]

    def __repr__(self) -> str:
        """The terms of the mean go below the table, which they would make too wide."""
        (group, people, cost, *shares), *rows = self.texts()
        mean, _, terms = cost.partition(", ")
        lines = [(group, people, mean, *shares), *rows]
        notes = "The brackets hold 95% intervals." + f" Means are {terms}." * bool(terms)
        return f"{text_table(lines)}\n{notes}"

    def _repr_html_(self) -> str:
        return html_table(self.texts())


def break_down(
    coreset: Demand,
    sites: SiteList,
    heading: str,
    views: Iterable[tuple[str, Demand]],
    radius: float | None,
    options: Mapping[str, Any],
) -> Breakdown:
    options = {**options, "travel": as_travel(options.get("travel"))}  # Read a file only once.
    travel = options["travel"]
    sites = asked_of(coreset.summary, restored(coreset.summary, coreset.columns, sites, travel))
    radius = getattr(sites, "radius", None) if radius is None else radius

    def row(name: str, view: Demand) -> Row:
        if (people := view.people).low <= 0 and view is not coreset:
            return Row(name, people, None, None)
        coverage = None if radius is None else view.coverage(sites, radius, **options)
        cost = unreachable = None
        try:
            # A list whose sites cannot hold everybody has neither figure, but has a coverage.
            unreachable = view.unreachable(sites, travel=travel)
            cost = view.cost(sites, "median", **options)
        except NoMeanError:
            if coverage is None and unreachable is None:
                raise
        return Row(name, people, cost, coverage, unreachable)

    rows = (*(row(*pair) for pair in views), row(EVERYBODY, coreset))
    headings = {"group": heading, "people": coreset.counted}
    if rows[-1].cost is not None:
        headings["cost"] = coreset.measure(sites, travel=travel)
    if radius is not None:
        headings["coverage"] = f"within {radius:g} {coreset.unit(sites, travel=travel)}"
    if any(each.unreachable and each.unreachable.high > 0 for each in rows):
        headings["unreachable"] = "cannot reach a site"
    return Breakdown(rows, tuple(headings), tuple(headings.values()))
