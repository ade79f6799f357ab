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

from privopt.data.domains import MAX_DIMENSION, Domain, RowStatus, public_numbers
from privopt.errors import InputError, check_count, within_memory
from privopt.numerics.arrays import Bytes, Floats
from privopt.privacy.storage import FilePath, as_path

if TYPE_CHECKING:
    from privopt.data.labels import Labeller

MAX_CODES = 2**31
MAX_LABELS = 2**24
Label: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Bins:
    """Numbers in ranges from each edge up to the next. One outside joins the nearest range."""

    edges: Sequence[float]

    def __init__(self, edges: ArrayLike) -> None:
        edges = public_numbers("The edges of Bins", edges)
        if edges.ndim != 1 or len(edges) < 2 or (np.diff(edges) <= 0).any():
            raise InputError("Bins needs two or more rising edges, such as Bins([0, 18, 65, 120]).")
        object.__setattr__(self, "edges", tuple(edges.tolist()))

    def widened(self, values: NDArray[Any]) -> Floats:
        """Short floats as long ones. One at an edge is read as it is printed, or 0.7 is 0.69999."""
        with np.errstate(all="ignore"):
            edges = np.array(self.edges, values.dtype)
            at = np.searchsorted(edges[:-1], values)
            return np.where(edges[at] == values, edges.astype(str).astype(np.float64)[at], values)


@dataclass(frozen=True)
class Range:
    """A number that is kept as it is. One outside is moved to the nearest end."""

    low: float
    high: float

    def __post_init__(self) -> None:
        ends = public_numbers("The ends of a Range", [self.low, self.high])
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise InputError("Range needs a low end below its high end, such as Range(0, 10).")
        object.__setattr__(self, "low", float(ends[0]))
        object.__setattr__(self, "high", float(ends[1]))


Column: TypeAlias = int | tuple[Label, ...] | Bins | Range


class Schema(Domain):
    """Each column's name, with its labels, its number of codes from 0, its `Bins` or its `Range`.

    List what a column could hold, never what the data does hold: a rare label reveals its owner.
    The label None stands for a blank cell, and a date is kept as text, such as "2026-03-01".
    A mechanism sees each cell's code, or a Range's number.
    """

    clips_on_purpose = True
    outside_rule = (
        "A row with a label that the schema does not list is dropped. "
        "A number outside its bins or range is moved to the nearest end."
    )

    def __init__(
        self, columns: Mapping[str, int | Iterable[Label | date | np.generic] | Bins | Range]
    ) -> None:
        if not isinstance(columns, Mapping) or not 1 <= len(columns) <= MAX_DIMENSION:
            raise InputError(
                f"A schema maps 1 to {MAX_DIMENSION} column names to what they may hold, such as "
                "{'sex': ['F', 'M'], 'age': Bins([0, 18, 65, 120])}."
            )
        self.columns = {str(name): _column(str(name), given) for name, given in columns.items()}
        self.names = tuple(self.columns)
        self.labelled = any(isinstance(column, tuple) for column in self.columns.values())
        self.center, self.scale = np.zeros(len(self.names)), np.ones(len(self.names))
        self.half_widths = np.array([_largest(column) for column in self.columns.values()], float)

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """From JSON: {"sex": ["F", "M"], "age": {"bins": [0, 18, 120]}, "code": 5}."""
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
        return cls(plain)

    def to_plain(self) -> dict[str, Any]:
        return self.to_dict()

    def __getstate__(self) -> dict[str, Any]:
        """Arrow's spare bits hold whatever was in memory before, which may be private rows."""
        return {name: value for name, value in vars(self).items() if name != "labellers"}

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(column) for name, column in self.columns.items()}

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of codes in each column."""
        return tuple(len(self.labels(name)) for name in self.names)

    def labels(self, name: str) -> Sequence[Label]:
        """What each code of a column stands for."""
        column = self.columns[name]
        if isinstance(column, Range):
            raise InputError(f"The column {name!r} must have labels or Bins here, not a Range.")
        if isinstance(column, Bins):
            return [f"[{low:.12g}, {high:.12g})" for low, high in pairwise(column.edges)]
        return range(column) if isinstance(column, int) else column

    def select(self, names: Iterable[str]) -> Self:
        """Only these columns, so that a flaw in another one drops no row."""
        try:
            return type(self)({name: self.columns[name] for name in names})
        except KeyError as name:
            choices = ", ".join(self.names)
            raise InputError(f"There is no column {name}. Choose from {choices}.") from None

    @cached_property
    def labellers(self) -> "dict[int, Labeller]":
        """What turns cells into codes, by position, for the columns that have labels."""
        from privopt.data.labels import Labeller

        columns = enumerate(self.columns.values())
        return {at: Labeller(column) for at, column in columns if isinstance(column, tuple)}

    @property
    def binned(self) -> dict[int, Bins]:
        """By position."""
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


def as_schema(schema: "Schema | Mapping[str, Any] | FilePath") -> Schema:
    """A Schema, its mapping, or the path of its JSON file."""
    if isinstance(schema, Schema):
        return schema
    return Schema.read(schema) if isinstance(schema, str | os.PathLike) else Schema(schema)


def _column(name: str, given: Any) -> Column:
    match given:
        case Bins() | Range():
            return given
        case {"bins": edges}:
            return Bins(edges)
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
        "or None), a number of codes, Bins or a Range."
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


def _is_label(label: Any) -> bool:
    """Only what JSON holds, or the release could not be saved."""
    if isinstance(label, str):
        return label.isascii() or not re.search("[\ud800-\udfff]", label)
    return math.isfinite(label) if isinstance(label, float) else isinstance(label, int | None)


def _largest(column: Column) -> float:
    if isinstance(column, Range):
        return max(abs(column.low), abs(column.high))
    if isinstance(column, Bins):
        return max(abs(column.edges[0]), abs(column.edges[-1]))
    return (column if isinstance(column, int) else len(column)) - 1


def _plain(column: Column) -> Any:
    if isinstance(column, Range):
        return {"range": [column.low, column.high]}
    if isinstance(column, Bins):
        return {"bins": list(column.edges)}
    return column if isinstance(column, int) else list(column)


def _brief(column: Column) -> str:
    if isinstance(column, Range):
        return f"{column.low:g} to {column.high:g}"
    if isinstance(column, Bins):
        return f"{len(column.edges) - 1} bins"
    return f"{column} codes" if isinstance(column, int) else f"{len(column)} labels"


def check_domain(domain: object) -> Domain:
    if not isinstance(domain, Domain) or isinstance(domain, Schema):
        raise InputError(
            "Set domain to public bounds that were not read off the data: "
            "Region(west=, south=, east=, north=), Box(lower, upper) or Ball(center, radius)."
        )
    return domain
