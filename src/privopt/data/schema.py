"""A public domain for labelled tables: what each column may hold."""

import json
import math
import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privopt.data.domains import MAX_DIMENSION, MIN_EXTENT, Domain, RowStatus, public_numbers
from privopt.errors import InputError, check_count, within_memory
from privopt.numerics.arrays import Bytes, Flags, Floats
from privopt.privacy.storage import FilePath, as_path

if TYPE_CHECKING:
    from privopt.data.labels import Labeller

MAX_CODES = 2**31
MAX_LABELS = 2**24
Label: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Bins:
    """A column of numbers in a `Schema`, counted in bins that you choose.

    Parameters
    ----------
    edges : array-like
        Two or more rising edges. A bin includes its lower edge and not its upper one, except that
        the last bin includes both.

    Attributes
    ----------
    low, high : float
        The first and last edges.

    See Also
    --------
    Range : Numbers whose bins are found privately.

    Examples
    --------
    >>> po.Schema({"age": po.Bins([0, 18, 65, 120])})
    Schema(age: 3 bins)
    """

    edges: Sequence[float]

    def __init__(self, edges: ArrayLike) -> None:
        edges = public_numbers("The edges of Bins", edges)
        if edges.ndim != 1 or len(edges) < 2 or (np.diff(edges) <= 0).any():
            raise InputError("Bins needs two or more rising edges, such as Bins([0, 18, 65, 120]).")
        object.__setattr__(self, "edges", tuple(edges.tolist()))

    @property
    def low(self) -> float:
        return self.edges[0]

    @property
    def high(self) -> float:
        return self.edges[-1]

    def widened(self, values: NDArray[Any]) -> Floats:
        """Short floats as long ones. One at an edge is read as it is printed, or 0.7 is 0.69999.

        :meta private:
        """
        with np.errstate(all="ignore"):
            edges = np.array(self.edges, values.dtype)
            at = np.searchsorted(edges[:-1], values)
            return np.where(edges[at] == values, edges.astype(str).astype(np.float64)[at], values)


@dataclass(frozen=True)
class Range:
    """A column of numbers in a `Schema`, between two public bounds.

    A release finds the column's bins from noisy counts, so the bounds may be far too wide. Only
    means gain much from tight bounds.

    Parameters
    ----------
    low, high : float
        The bounds. Both are included.
    missing : list of float, optional
        Codes that stand for a blank, such as ``[-1, 999]``.

    See Also
    --------
    Bins : Numbers in bins that you choose.

    Examples
    --------
    >>> po.Schema({"age": po.Range(0, 120, missing=[999])})
    Schema(age: 0 to 120)
    """

    low: float
    high: float
    missing: Sequence[float] = ()

    def __post_init__(self) -> None:
        ends = public_numbers("The ends of a Range", [self.low, self.high])
        if ends.shape != (2,) or ends[1] - ends[0] < MIN_EXTENT:
            raise InputError("Range needs a low end below its high end, such as Range(0, 10).")
        object.__setattr__(self, "low", float(ends[0]))
        object.__setattr__(self, "high", float(ends[1]))
        if any(isinstance(code, str) for code in np.array(self.missing, object).flat):
            raise InputError(
                "missing lists numbers that stand for unknown, such as 999. Text need not be "
                "listed: a cell that is not a number is never taken for one."
            )
        codes = public_numbers("The missing codes of a Range", self.missing)
        object.__setattr__(self, "missing", tuple(codes.ravel().tolist()))


@dataclass(frozen=True, init=False)
class Dates:
    """A column of days in a `Schema`, between two public dates.

    A release finds the column's bins from noisy counts, and they end on weeks, months or years.

    Parameters
    ----------
    first, last : str, date or numpy.datetime64
        The first and last days, such as "2026-01-01". Both are included.
    format : str, optional
        How dates in text are written, in the codes of `datetime.datetime.strptime`, such as
        "%d/%m/%Y". It is not needed if the year comes first.

    Examples
    --------
    >>> po.Schema({"admitted": po.Dates("2026-01-01", "2026-12-31", format="%d/%m/%Y")})
    Schema(admitted: 2026-01-01 to 2026-12-31)
    """

    first: str
    last: str
    format: str | None

    def __init__(
        self,
        first: str | date | np.datetime64,
        last: str | date | np.datetime64,
        format: str | None = None,
    ) -> None:
        try:
            ends = [datetime.fromisoformat(as_label(end)).date() for end in (first, last)]
        except (TypeError, ValueError):
            ends = []
        if not ends or ends[0] >= ends[1]:
            raise InputError(
                "Dates needs a first day and a later last one, each with its year first, such as "
                "Dates('2026-01-01', '2026-12-31')."
            )
        if format is not None and not re.search("%[Yy]", str(format)):
            raise InputError("The format of Dates must have %Y or %y, as '%d/%m/%Y' has.")
        vars(self).update(first=str(ends[0]), last=str(ends[1]), format=format)

    @property
    def low(self) -> float:
        """In days since 1970, as mechanisms see a date.

        :meta private:
        """
        return float(np.datetime64(self.first).astype(np.int64))

    @property
    def high(self) -> float:
        """:meta private:"""
        return float(np.datetime64(self.last).astype(np.int64))


@dataclass(frozen=True)
class Labels:
    """A column of labels in a `Schema`, for when you cannot list them in advance.

    A release finds the labels that enough people hold, and counts the rest as "(other)". This
    needs a budget with a `delta`. Every distinct label is held in memory, so do not use it for
    identifiers or free text.

    Examples
    --------
    >>> po.Schema({"clinic": po.Labels()})
    Schema(clinic: any labels)
    """


Numeric: TypeAlias = Bins | Range | Dates
Column: TypeAlias = int | tuple[Label, ...] | Numeric | Labels


class Schema(Domain):
    """A public description of a table: each column's name, and what the column may hold.

    A release publishes its schema. So list what a column could hold, never what the data does
    hold: a rare label would reveal the person who has it. :doc:`/reference/schema` says how cells
    are read, and what becomes of those that do not fit.

    Parameters
    ----------
    columns : dict
        Maps each of up to 4,096 column names to one of these:

        - A list of labels. None stands for a blank, and a date is kept as text, like "2026-03-01".
        - A whole number n, for the codes from 0 to n - 1.
        - A `Range`, `Bins`, `Dates` or `Labels`.

    Attributes
    ----------
    names : tuple of str
        The columns' names, in order.
    dimension : int
        The number of columns.
    sizes : tuple of int
        The number of labels, codes or bins in each column. Asking for it is an error if any column
        is a `Range`, `Dates` or `Labels`, since only a release finds their bins and labels.

    Examples
    --------
    >>> schema = po.Schema({"sex": ["F", "M"], "age": po.Bins([0, 18, 120]), "ward": 5})
    >>> schema.sizes
    (2, 2, 5)
    >>> schema.labels("age")
    ['[0, 18)', '[18, 120)']
    >>> schema.select(["ward", "sex"])
    Schema(ward: 5 codes, sex: 2 labels)
    """

    # As a domain, it drops a row that does not fit. `WholeRows` reads the same columns without.

    clips_on_purpose, fewest_columns = True, 1
    outside_rule = (
        "A row with a label that the schema does not list is dropped. "
        "A number outside its bins or range is moved to the nearest end."
    )

    def __init__(
        self, columns: Mapping[str, int | Iterable[Label | date | np.generic] | Numeric | Labels]
    ) -> None:
        if (
            not isinstance(columns, Mapping)
            or not self.fewest_columns <= len(columns) <= MAX_DIMENSION
        ):
            raise InputError(
                f"A schema maps 1 to {MAX_DIMENSION} column names to what they may hold, such as "
                "{'sex': ['F', 'M'], 'age': Bins([0, 18, 65, 120])}."
            )
        self.columns = {str(name): _column(str(name), given) for name, given in columns.items()}
        self.names = tuple(self.columns)
        self.center, self.scale = np.zeros(len(self.names)), np.ones(len(self.names))
        self.half_widths = np.array([_largest(column) for column in self.columns.values()], float)

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """Read a schema from a JSON file.

        Parameters
        ----------
        path : path
            The file. :doc:`/reference/schema` gives the JSON for each kind of column.

        Returns
        -------
        Schema
            The schema that the file describes.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("schema.json").write_text('{"sex": ["F", "M"], "age": {"range": [0, 120]}}')
        >>> po.Schema.read("schema.json")
        Schema(sex: 2 labels, age: 0 to 120)
        """
        with within_memory(path):
            try:
                plain = json.loads(as_path(path).read_bytes())
            except (ValueError, RecursionError):
                raise InputError(
                    f"{path} is not valid JSON. A schema looks like "
                    '{"sex": ["F", "M"], "age": {"bins": [0, 18, 65, 120]}}.'
                ) from None
            return cls.from_plain(plain)

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        """:meta private:"""
        return cls(plain)

    def to_plain(self) -> dict[str, Any]:
        return self.to_dict()

    def __getstate__(self) -> dict[str, Any]:
        """Arrow's spare bits hold whatever was in memory before, which may be private rows."""
        return {name: value for name, value in vars(self).items() if name != "labellers"}

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(column) for name, column in self.columns.items()}

    @property
    def text_axes(self) -> list[int]:
        """The columns that are read by their spelling, and not as plain numbers.

        :meta private:
        """
        columns = enumerate(self.columns.values())
        return [at for at, column in columns if isinstance(column, tuple | Dates | Labels)]

    def names_of(self, kind: Any) -> list[str]:
        """The columns of a class, or of a union of classes.

        :meta private:
        """
        return [name for name, column in self.columns.items() if isinstance(column, kind)]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of codes in each column."""
        return tuple(len(self.labels(name)) for name in self.names)

    def labels(self, name: str) -> Sequence[Label]:
        """List the labels, codes or bins of one column.

        Parameters
        ----------
        name : str
            A column that is not a `Range`, `Dates` or `Labels`.

        Returns
        -------
        sequence
            The labels, in order. A bin's label is text, such as "[0, 18)".
        """
        column = self.columns[name]
        if isinstance(column, Range | Dates | Labels):
            kind = "a Range" if isinstance(column, Range) else type(column).__name__
            raise InputError(f"The column {name!r} must have listed labels or Bins, not {kind}.")
        if isinstance(column, Bins):
            return bin_labels(column)
        return range(column) if isinstance(column, int) else column

    def select(self, names: Iterable[str]) -> Self:
        """Make a schema of some of the columns.

        Parameters
        ----------
        names : list of str
            The columns to keep, in the order wanted.

        Returns
        -------
        Schema
            A new schema.
        """
        try:
            return type(self)({name: self.columns[name] for name in names})
        except KeyError as name:
            choices = ", ".join(self.names)
            raise InputError(f"There is no column {name}. Choose from {choices}.") from None

    @cached_property
    def labellers(self) -> "dict[int, Labeller]":
        """What turns cells into codes, by position, for the columns that have labels.

        :meta private:
        """
        from privopt.data.labels import Labeller

        columns = enumerate(self.columns.values())
        return {at: Labeller(column) for at, column in columns if isinstance(column, tuple)}

    @property
    def binned(self) -> dict[int, Bins]:
        """By position.

        :meta private:
        """
        columns = enumerate(self.columns.values())
        return {at: column for at, column in columns if isinstance(column, Bins)}

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            columns = rows.T.astype(np.float64, order="C")
            finite = np.isfinite(columns)
        if rows.dtype.kind == "f" and rows.itemsize < 8:
            for axis, bins in self.binned.items():
                columns[axis] = bins.widened(rows[:, axis])
        columns[~finite] = 0
        moved, unlisted = np.zeros((2, len(rows)), np.bool_)
        for values, column, largest in zip(
            columns, self.columns.values(), self.half_widths, strict=True
        ):
            if isinstance(column, Range):
                moved |= (values < column.low) | (values > column.high)
                values.clip(column.low, column.high, out=values)
            elif isinstance(column, Bins):
                moved |= (values < column.edges[0]) | (values > column.edges[-1])
                values[:] = np.searchsorted(column.edges[1:-1], values, side="right")
            else:
                codes = np.floor(values).clip(0, largest)
                unlisted |= codes != values
                values[:] = codes
        statuses = moved * np.uint8(RowStatus.CLIPPED)
        statuses[unlisted] = RowStatus.OUTSIDE
        statuses[~finite.all(axis=0)] = RowStatus.BLANK
        return columns, statuses

    def __eq__(self, other: object) -> bool:
        """The order counts: it gives an array's columns their meaning."""
        return isinstance(other, Schema) and (*self.columns.items(),) == (*other.columns.items(),)

    def __hash__(self) -> int:
        return hash(self.names)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{name}: {_brief(c)}' for name, c in self.columns.items())})"


def bin_labels(bins: Bins) -> list[str]:
    return [f"[{low:.12g}, {high:.12g})" for low, high in pairwise(bins.edges)]


def as_schema(schema: "Schema | Mapping[str, Any] | FilePath") -> Schema:
    """A Schema, its mapping, or the path of its JSON file."""
    if isinstance(schema, Schema):
        return schema
    return Schema.read(schema) if isinstance(schema, str | os.PathLike) else Schema(schema)


def _column(name: str, given: Any) -> Column:
    match given:
        case Bins() | Range() | Dates() | Labels():
            return given
        case str("labels"):
            return Labels()
        case {"dates": [first, last], "format": spelling}:
            return Dates(first, last, spelling)
        case {"dates": [first, last]}:
            return Dates(first, last)
        case {"bins": edges}:
            return Bins(edges)
        case {"range": [low, high], "missing": [*codes]}:
            return Range(low, high, codes)
        case {"range": [low, high]}:
            return Range(low, high)
        case Integral():
            return check_count(f"The number of codes in {name!r}", given, MAX_CODES)
    if np.iterable(given) and not isinstance(given, str | bytes | Mapping | set | frozenset):
        if operator.length_hint(given) > MAX_LABELS:
            raise InputError(
                f"The column {name!r} lists over {MAX_LABELS:,} labels. Give a number of codes."
            )
        labels = tuple(map(as_label, given))
        if labels and all(_is_label(label) for label in labels):
            texts = {"" if label is None else str(label).strip() for label in labels}
            if len(texts) == len(set(labels)) == len(labels):
                return labels
            raise InputError(f"The column {name!r} lists a label twice. List each one once.")
    raise InputError(
        f"The schema must give the column {name!r} a list of labels (text, finite numbers, dates "
        "or None), a number of codes, Bins, a Range, Dates or Labels(). In JSON those are "
        '{"bins": [0, 18, 120]}, {"range": [0, 10]}, {"dates": ["2026-01-01", "2026-12-31"]} and '
        '"labels".'
    )


def as_label(given: Any) -> Any:
    """A label as a schema keeps it: a plain value, or for a date its text."""
    if isinstance(given, np.datetime64):
        given = given.astype("datetime64[us]").item()
    if isinstance(given, datetime):
        return str(given.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(given, date):
        return given.isoformat()
    return given.item() if isinstance(given, np.number | np.bool_ | np.str_) else given


def chosen_labels(name: str, labels: Sequence[Label], wanted: Any, absent: Any = ()) -> Flags:
    """Which labels a question asks about. It gives one or several, spelled as a cell might be.

    absent: labels that it may also give, and that match nothing.
    """
    chosen = np.zeros(len(labels), np.bool_)
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    for label in map(as_label, wanted if several else [wanted]):
        if label in labels:
            chosen[labels.index(label)] = True
        elif label not in absent:
            chosen[_resembled(name, labels, label)] = True
    return chosen


def _resembled(name: str, labels: Sequence[Label], label: Any) -> int:
    from privopt.data.labels import Labeller
    from privopt.data.parsing import Marks, from_objects

    if label is not None and not isinstance(labels, range):
        [code], _ = Labeller(labels).codes(from_objects([label]), Marks())
        if not np.isnan(code) and labels[int(code)] is not None:
            return int(code)
    raise InputError(
        f"The column {name!r} has no label {label!r}. Choose from "
        f"{', '.join(map(repr, labels[:8]))}{', ...' * (len(labels) > 8)}."
    )


def _is_label(label: Any) -> bool:
    """Only what JSON holds, or the release could not be saved."""
    if isinstance(label, str):
        return label.isascii() or not re.search("[\ud800-\udfff]", label)
    return math.isfinite(label) if isinstance(label, float) else isinstance(label, int | None)


def _largest(column: Column) -> float:
    if isinstance(column, Numeric):
        return max(abs(column.low), abs(column.high))
    if isinstance(column, Labels):
        return MAX_CODES
    return (column if isinstance(column, int) else len(column)) - 1


def _plain(column: Column) -> Any:
    if isinstance(column, Range):
        missing = {"missing": list(column.missing)} if column.missing else {}
        return {"range": [column.low, column.high], **missing}
    if isinstance(column, Bins):
        return {"bins": list(column.edges)}
    if isinstance(column, Dates):
        return {"dates": [column.first, column.last], "format": column.format}
    if isinstance(column, Labels):
        return "labels"
    return column if isinstance(column, int) else list(column)


def _brief(column: Column) -> str:
    if isinstance(column, Range):
        return f"{column.low:g} to {column.high:g}"
    if isinstance(column, Bins):
        return f"{len(column.edges) - 1} bins"
    if isinstance(column, Dates):
        return f"{column.first} to {column.last}"
    if isinstance(column, Labels):
        return "any labels"
    return f"{column} codes" if isinstance(column, int) else f"{len(column)} labels"


def check_domain(domain: object) -> Domain:
    if not isinstance(domain, Domain) or isinstance(domain, Schema):
        raise InputError(
            "Set domain to public bounds that were not read off the data: "
            "Region(west=, south=, east=, north=), Box(lower, upper), Ball(center, radius) "
            "or, for embeddings, Sphere(dimension)."
        )
    if hasattr(domain, "ids"):  # Zones, whose module lies above this one.
        raise InputError(
            "Only a coreset can count people by zone. Release one, or give this call "
            "coordinates and a Region, such as zones.rectangle."
        )
    return domain
