"""A released model of a table, and the rows that are drawn from it at no further cost."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.binning import Binning, as_dates, holds_whole_numbers
from privopt.data.public.export import csv_text, pandas
from privopt.data.schema import Bins, Column, Dates, Numeric, Range, Schema
from privopt.data.whole_rows import Extra, extra_labels
from privopt.docstrings import documented
from privopt.errors import check_count
from privopt.estimation.columns.coding import Codes
from privopt.numerics.arrays import Floats, Ints, Labels
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically
from privopt.query.synthesis.junction import JunctionTree, MarkovGraph
from privopt.query.synthesis.variables import Variable, are_nested, finest
from privopt.query.tables.workload import cells_of

MAX_SAMPLE_CELLS = 2**26
# Above any model that is fitted, so that a damaged file cannot exhaust memory.
MAX_MODEL_CELLS = 2**23
EVEN_BINS = 64
SAMPLE = """
    rows : int, optional
        How many rows to draw. The default is the noisy number of people.
    seed : int, default 0
        Another seed gives other rows, and so may another version of privopt.
"""


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Synthetic(Release):
    """A model of a table, from which rows are drawn at no further cost. Made by `synthesize`.

    A synthetic row stands for one person. The rows have no error bars, and tests of significance
    on them are not valid.

    Attributes
    ----------
    schema : Schema
        The columns.
    method : {"adaptive", "tree"}
        The method that was used.
    people : float
        The noisy number of people.
    tables : tuple of tuple of str
        The sets of columns that were measured together. Other relations may be weakened or lost.
    {statement}

    Notes
    -----
    The other fields are the saved form, a product of small tables. Variable i is column
    ``columns[i]`` with its codes gathered into ``groups[i]``. Each of ``scopes`` lists the
    variables of a table, and ``potentials`` holds the tables' logarithms end to end. A column's
    codes are its labels or the bins in ``binnings``, and then its ``extras``.

    Examples
    --------
    >>> rows = np.random.default_rng(0).integers(2, size=(4000, 2))
    >>> model = po.query.synthesize(rows, {"smokes": 2, "coughs": 2}, epsilon=1)
    >>> model.sample(10)["smokes"].shape
    (10,)
    >>> frame = model.to_pandas(seed=1)
    >>> model.to_csv("synthetic.csv", rows=1000)
    """

    schema: Schema
    method: str
    people: float
    columns: tuple[int, ...]
    groups: tuple[Ints, ...]
    scopes: tuple[tuple[int, ...], ...]
    potentials: Floats
    binnings: tuple[Binning | None, ...] = ()
    extras: tuple[tuple[Extra, ...], ...] = ()

    KIND = "query-synthetic"

    def __post_init__(self) -> None:
        variables = self._variables
        sizes = [each.size for each in variables]
        if not (
            are_nested(variables, [own.size for own in self._codes])
            and all(isinstance(own.kind, Numeric) == bool(own.binning) for own in self._codes)
            and all({*own.extras} <= {*extra_labels(own.kind)} for own in self._codes)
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

    @documented(sample=SAMPLE)
    def sample(self, rows: int | None = None, *, seed: int = 0) -> dict[str, NDArray[Any]]:
        """Draw synthetic rows.

        A number is drawn from within its bin, and is whole if the column's numbers are.

        Parameters
        ----------
        {sample}

        Returns
        -------
        dict of str to ndarray
            Each column's values, ready for ``pandas.DataFrame`` or ``polars.DataFrame``.
        """
        rng = np.random.default_rng(seed)
        columns = zip(self.schema.names, self._codes, self._draw(rows, rng), strict=True)
        return {name: _values(own, codes, rng) for name, own, codes in columns}

    @documented(sample=SAMPLE)
    def to_pandas(self, rows: int | None = None, *, seed: int = 0) -> Any:
        """Draw synthetic rows into a data frame.

        Parameters
        ----------
        {sample}

        Returns
        -------
        pandas.DataFrame
            The same rows as `sample` gives.
        """
        return pandas().DataFrame(self.sample(rows, seed=seed))

    @documented(sample=SAMPLE)
    def to_csv(self, path: FilePath, rows: int | None = None, *, seed: int = 0) -> None:
        """Draw synthetic rows into a CSV file.

        A label that starts like a formula gets an apostrophe, so a spreadsheet keeps it as text.

        Parameters
        ----------
        path : path
            The file to write.
        {sample}
        """
        table = self.sample(rows, seed=seed)
        lines = zip(*map(_cells, table.values(), self._codes), strict=True)
        write_atomically(path, csv_text(chain([table], lines)).encode())

    def _draw(self, rows: int | None, rng: np.random.Generator) -> Labels:
        rows = check_rows(self.schema, max(round(self.people), 1) if rows is None else rows)
        return JunctionTree(self._variables, self.scopes).sample(self.potentials, rows, rng)

    @cached_property
    def _codes(self) -> list[Codes]:
        kinds = list(self.schema.columns.values())
        binnings, extras = (
            self.binnings or map(_even_binning, kinds),
            self.extras or [()] * len(kinds),
        )
        return [Codes(*parts) for parts in zip(kinds, binnings, extras, strict=True)]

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


def _values(column: Codes, codes: Labels, rng: np.random.Generator) -> NDArray[Any]:
    """What a cell with each code might hold."""
    kind, binning = column.kind, column.binning
    if binning is None or not isinstance(kind, Numeric):
        labels = column.labels
        if isinstance(labels, range):
            return codes.astype(np.int64)
        drawn = set(map(type, labels))
        return np.array(labels, None if len(drawn) == 1 and str not in drawn else object)[codes]
    values = binning.draw(np.minimum(codes, binning.size - 1), rng)
    # A number that was out of bounds is so again. Text in a numeric column becomes a blank.
    step = 1 if binning.whole else min((kind.high - kind.low) / 100, 1)
    lows, highs = binning.ends
    outside = {Extra.BELOW: lows[0] - step, Extra.ABOVE: highs[-1] + step}
    for code, extra in enumerate(column.extras, binning.size):
        values[codes == code] = outside.get(extra, np.nan)
    if isinstance(kind, Dates):
        return np.asarray(as_dates(values))
    return values.astype(np.int64) if binning.whole and {*column.extras} <= {*outside} else values


def _cells(values: NDArray[Any], column: Codes) -> list[Any]:
    """For a file, where a blank is empty and a whole number has no point."""
    if values.dtype.kind != "f" or column.binning is None:
        return list(values.tolist())
    whole = column.binning.whole
    return [None if x != x else int(x) if whole else x for x in values.tolist()]


def _even_binning(kind: Column) -> Binning | None:
    """The bins of a model that was saved without its own."""
    if isinstance(kind, Range):
        return Binning(np.linspace(kind.low, kind.high, EVEN_BINS + 1))
    if not isinstance(kind, Bins):
        return None
    edges = np.array(kind.edges)
    return Binning(edges, bool((edges % 1 == 0).all()) and holds_whole_numbers(edges))
