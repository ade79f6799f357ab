"""One table of counts from a release, with its intervals, as arrays, rows or text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from privopt.data.public.display import html_table, label_text, text_table
from privopt.data.public.export import pandas
from privopt.data.schema import Label
from privopt.numerics.arrays import Floats
from privopt.numerics.simplex import onto_simplex

# A display shows no more rows than this, and sets no more labels side by side.
SHOWN_ROWS, SHOWN_ACROSS = 60, 10


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """Counts of people, with an axis for each column.

    `counts` are for adding up: they are unbiased, so some are negative. The noise in each has the
    standard error `deviation`, and a count is within `margin` 95% of the time. `estimates` are for
    showing.
    """

    columns: tuple[str, ...]
    labels: tuple[Sequence[Label], ...]
    counts: Floats
    deviation: float
    margin: float
    # How far each interval reaches down and up, and each column's extras that seem to be empty.
    _reaches: tuple[Floats | float, Floats | float]
    _empty: tuple[frozenset[int], ...]

    @property
    def estimates(self) -> Floats:
        """The counts raised to at least 0, and the low and high ends of their intervals."""
        counts, (down, up) = np.maximum(self.counts, 0), self._reaches
        return np.maximum([counts, counts - down, counts + up], 0)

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

    def to_pandas(self) -> Any:
        """A row for each cell, with its labels, `count`, `low`, `high` and `raised`."""
        pd, places = pandas(), np.indices(self.counts.shape).reshape(len(self.columns), -1)
        figures = [*self.estimates.reshape(3, -1), self.raised.ravel()]
        labels = (
            pd.Series([*own], dtype=object if None in own else None).take(at).reset_index(drop=True)
            for own, at in zip(self.labels, places, strict=True)
        )
        names = [*self.columns, *own_names(["count", "low", "high", "raised"], self.columns)]
        return pd.DataFrame(dict(zip(names, [*labels, *figures], strict=True)))

    def shown(self) -> list[list[int]]:
        """Each column's codes, less those for invalid values that nobody seems to have."""
        pairs = zip(self.labels, self._empty, strict=True)
        return [[at for at in range(len(own)) if at not in empty] for own, empty in pairs]

    def _texts(self) -> tuple[list[list[str]], int, str]:
        """Rows of text, how many of their cells are labels, and a note."""
        shown, counts = self.shown(), self.estimates[0]
        across = len(shown) > 1 and len(shown[-1]) <= SHOWN_ACROSS
        down, digits = shown[:-1] if across else shown, int(self.margin < 2)
        tops = [label_text(self.labels[-1][at]) for at in shown[-1]] if across else ["people"]
        rows = [[*self.columns[: len(down)], *tops]]
        for cell in islice(product(*down), SHOWN_ROWS):
            figures = counts[cell][shown[-1]] if across else [counts[cell]]
            names = (label_text(own[at]) for own, at in zip(self.labels, cell, strict=False))
            rows.append([*names, *(f"{figure:z,.{digits}f}" for figure in figures)])
        more = int(np.prod([*map(len, down)])) - SHOWN_ROWS
        return rows, len(down), f"and {more:,} more rows, which to_pandas() has" * (more > 0)

    def __repr__(self) -> str:
        rows, names, note = self._texts()
        title = f"Table({' × '.join(self.columns)}, ±{self.margin:.3g})"
        return "\n".join([title, text_table(rows, names), note]).rstrip()

    def _repr_html_(self) -> str:
        rows, _, note = self._texts()
        return f"{html_table(rows)}<p>Each count is within ±{self.margin:.3g}. {note}</p>"


def own_names(names: list[str], columns: Sequence[str]) -> list[str]:
    """Names for figures that no column has."""
    while {name.casefold() for name in columns} & set(names):
        names = [f"_{name}" for name in names]
    return names
