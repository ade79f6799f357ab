"""Matching cells to a public list of labels or vertices. Each match depends on its own cell alone.

A cell takes the name that it equals, or else the only one that it resembles.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import identifiers, parsing
from privopt.data.short_labels import KINDS, ShortLabels
from privopt.numerics.arrays import Flags, Floats, Ints

# The year comes first, so the order is certain. A time is the clock's, whatever its zone.
MOMENT = (
    r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:[T ](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?$"
)


class Lookup:
    """Each tier, the strictest first, has a way to spell a cell and the names to compare with."""

    def __init__(self, *tiers: tuple[Callable[[pa.Array], pa.Array], pa.Array]) -> None:
        self._tiers = tiers

    def positions(self, column: Any) -> Ints:
        """The name of each cell of a NumPy or Arrow column, or -1."""
        column = pa.array(column) if isinstance(column, np.ndarray) else column
        found = np.full(len(column), -1, np.int64)
        for spelling, names in self._tiers:
            if len(left := np.flatnonzero(found < 0)):
                spelled = spelling(column if len(left) == len(column) else column.take(left))
                found[left] = pc.index_in(spelled, names, skip_nulls=True).fill_null(-1).to_numpy()
        return found


def folded(column: pa.Array) -> pa.Array:
    """The loosest spelling of a name: as a person's identifier, and in one Unicode form."""
    return pc.utf8_normalize(identifiers.folded(column), "NFKD")


def vertex_lookup(names: list[str]) -> Lookup:
    """A vertex is no value, as a label may be: 1.1 and 1.10 are two, and 1,5 may be an edge."""
    exact = pa.array(names, pa.large_string())
    return Lookup(
        (_exact, exact),
        (lambda column: pc.utf8_trim_whitespace(_exact(column)), exact),
        (folded, _unshared(folded(exact))),
    )


class Labeller:
    """Spreadsheets and data frames change case, and turn 007 into 7.0 and True into 1."""

    def __init__(self, labels: Sequence[object]) -> None:
        listed = parsing.from_objects("" if label is None else label for label in labels)
        spellings = [_exact, _trimmed, _upper]
        if len(moments := _as_moment(listed).drop_null()):
            # Where every label is a whole day, any time of day belongs to it.
            spellings.append(_as_moment if parsing.may_hold(moments, " ") else _as_day)
        self._tiers = [(spelling, _unshared(spelling(listed))) for spelling in spellings]
        self._values = _unshared(_as_value(listed, parsing.Marks()))
        blank = np.flatnonzero(parsing.is_blank(listed))
        self._blank = blank[0] if len(blank) else np.nan
        self._short = ShortLabels(_unshared(listed))

    def read(self, column: pa.ChunkedArray, marks: parsing.Marks) -> tuple[Floats, Flags]:
        """As `codes`, for cells that are not yet simplified."""
        if column.type not in KINDS or column.num_chunks != 1:
            return self.codes(parsing.simplified(column, True), marks)
        codes, unlisted = self._short.codes(column.chunk(0)), np.zeros(len(column), np.bool_)
        if len(left := np.flatnonzero(np.isnan(codes))):
            cells = parsing.simplified(column.cast(pa.large_string()).take(left))
            codes[left], unlisted[left] = self.codes(cells, marks)
        return codes, unlisted

    def codes(self, column: pa.Array, marks: parsing.Marks) -> tuple[Floats, Flags]:
        """Each cell's code or NaN, and whether it held something that is not listed."""
        text, places = _distinct(column)
        as_value = partial(_as_value, marks=marks if parsing.is_text(column) else parsing.Marks())
        found = Lookup(*self._tiers, (as_value, self._values)).positions(text)
        codes, left = np.where(found < 0, np.nan, found), np.flatnonzero(found < 0)
        missing = left[identifiers.folded(text.take(left)).is_null().to_numpy(zero_copy_only=False)]
        codes[missing] = self._blank
        unlisted = np.isnan(codes)
        unlisted[missing] = False
        return codes[places], unlisted[places]


def spellings(column: pa.Array) -> tuple[pa.Array, Ints]:
    """The different cells as text without padding, and which of them each cell is."""
    text, places = _distinct(column)
    return pc.utf8_trim_whitespace(pc.utf8_trim(_exact(text), parsing.PADDING)), places


def _distinct(column: pa.Array) -> tuple[pa.Array, Ints]:
    encoded = column.dictionary_encode(null_encoding="encode")
    text = encoded.dictionary if parsing.is_text(column) else _as_text(encoded.dictionary)
    # An empty cell of a CSV file is null or "", according to which reader its block needed.
    return text.fill_null(""), encoded.indices.to_numpy()


def loosest(texts: Sequence[str]) -> list[str]:
    """A key for each text, which is the same for the spellings of one label."""
    exact = parsing.from_objects(texts)
    keys = pc.coalesce(_as_moment(exact), _as_value(exact, parsing.Marks()), _upper(exact))
    return list(keys.to_pylist())


def on_the_clock(moments: pa.Array) -> pa.Array:
    """Timestamps as their own zone's clock shows them. Older Arrows know no zone like +05:30."""
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", moments.type.tz or ""):
        seconds = int(f"{offset[1]}{3600 * int(offset[2]) + 60 * int(offset[3])}")
        plain = moments.view(pa.timestamp(moments.type.unit))
        return pc.add(
            plain, pa.scalar(seconds, pa.duration("s")).cast(pa.duration(plain.type.unit))
        )
    return pc.local_timestamp(moments)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        column = on_the_clock(column)
    if not pa.types.is_floating(column.type):
        return column.cast(pa.large_string())
    # The shortest spelling first, so that 0.1 in single precision is still 0.1.
    shortest = column.cast(pa.large_string()).cast(pa.float64())
    return parsing.from_objects(shortest.to_numpy(zero_copy_only=False).tolist())


def _exact(text: pa.Array) -> pa.Array:
    return text.cast(pa.large_string())


def _trimmed(text: pa.Array) -> pa.Array:
    """An accent may be part of its letter or follow it."""
    return pc.utf8_normalize(pc.utf8_trim(_exact(text), parsing.PADDING), "NFD")


def _upper(text: pa.Array) -> pa.Array:
    return pc.utf8_upper(_trimmed(text))


def _as_moment(text: pa.Array) -> pa.Array:
    """One spelling of a date and time, which at midnight is the date alone. Other text is null."""
    text = pc.utf8_trim(_exact(text), parsing.PADDING)
    text = pc.if_else(pc.match_substring_regex(text, MOMENT), text, None)
    text = pc.replace_substring_regex(text, MOMENT, r"\1-\2-\3 \4")
    text = pc.replace_substring_regex(text, r"([- ])0(\d)", r"\1\2")
    text = pc.replace_substring_regex(text, r"(\.\d*[1-9])0*$|\.0*$", r"\1")
    return pc.replace_substring_regex(text, r"( 0?)?(:00)*$", "")


def _as_day(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(_as_moment(text), " .*", "")


def _as_value(text: pa.Array, marks: parsing.Marks) -> pa.Array:
    for word, digit in (("TRUE", "1"), ("FALSE", "0")):
        text = pc.if_else(pc.equal(_upper(text), word), pa.scalar(digit, text.type), text)
    text = parsing.as_python_writes(_trimmed(text), marks)
    return folded(pc.replace_substring_regex(text, r"^(-?\d*\.\d*[1-9])0+$", r"\1"))


def _unshared(spellings: pa.Array) -> pa.Array:
    """A spelling that two names share stands for neither."""
    counts = pc.value_counts(spellings)
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return pc.if_else(pc.is_in(spellings, shared), None, spellings)
