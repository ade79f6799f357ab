"""Matching cells to a public list of labels. Each code depends on its own cell alone."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing as cells
from privopt.numerics.arrays import Flags, Floats


class Labeller:
    """A cell takes the label that it equals, or else the only one that it resembles.

    Spreadsheets and data frames change case, and turn 007 into 7.0 and True into 1.
    """

    def __init__(self, labels: Sequence[object]) -> None:
        listed = cells.from_objects("" if label is None else label for label in labels)
        self._tiers = [_lookup(spelling(listed)) for spelling in SPELLINGS]
        blank = np.flatnonzero(cells.is_blank(listed))
        self._blank = blank[0] if len(blank) else np.nan

    def codes(self, column: pa.Array) -> tuple[Floats, Flags]:
        """Each cell's code or NaN, and whether it held something that is not listed."""
        encoded = column.dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
        # An empty cell of a CSV file is null or "", according to which reader its block needed.
        text = (distinct if cells.is_text(distinct) else _as_text(distinct)).fill_null("")
        codes = np.full(len(text), np.nan)
        for spelling, (keys, found) in zip(SPELLINGS, self._tiers, strict=True):
            if len(left := np.flatnonzero(np.isnan(codes))):
                at = pc.index_in(spelling(text.take(left)), keys, skip_nulls=True)
                codes[left] = found[at.fill_null(len(keys)).to_numpy()]
        left = np.flatnonzero(np.isnan(codes))
        missing = left[cells.identifiers(text.take(left)).is_null().to_numpy(zero_copy_only=False)]
        codes[missing] = self._blank
        unlisted = np.isnan(codes)
        unlisted[missing] = False
        places = encoded.indices.to_numpy()
        return codes[places], unlisted[places]


def _as_text(numbers: pa.Array) -> pa.Array:
    if pa.types.is_integer(numbers.type):
        return numbers.cast(pa.large_string())
    # The shortest spelling first, so that 0.1 in single precision is still 0.1.
    shortest = numbers.cast(pa.large_string()).cast(pa.float64())
    return cells.from_objects(shortest.to_numpy(zero_copy_only=False).tolist())


def _exact(text: pa.Array) -> pa.Array:
    return text.cast(pa.large_string())


def _trimmed(text: pa.Array) -> pa.Array:
    """An accent may be part of its letter or follow it."""
    return pc.utf8_normalize(pc.utf8_trim(_exact(text), cells.PADDING), "NFD")


def _upper(text: pa.Array) -> pa.Array:
    return pc.utf8_upper(_trimmed(text))


def _loose(text: pa.Array) -> pa.Array:
    for word, digit in (("TRUE", "1"), ("FALSE", "0")):
        text = pc.if_else(pc.equal(_upper(text), word), pa.scalar(digit, text.type), text)
    text = pc.replace_substring_regex(_trimmed(text), "[\u00a0\u202f]", " ")
    text = pc.replace_substring_regex(text, r"^(-?\d+),(\d\d?)$", r"\1.\2")
    return cells.identifiers(pc.replace_substring_regex(text, r"^(-?\d*\.\d*[1-9])0+$", r"\1"))


SPELLINGS = (_exact, _trimmed, _upper, _loose)


def _lookup(spellings: pa.Array) -> tuple[pa.Array, Floats]:
    """The distinct spellings, and their codes followed by NaN. One that labels share has NaN."""
    encoded = spellings.dictionary_encode(null_encoding="encode")
    places = encoded.indices.to_numpy()
    codes = np.full(len(encoded.dictionary) + 1, np.nan)
    codes[places] = np.where(np.bincount(places)[places] == 1, np.arange(len(places)), np.nan)
    return encoded.dictionary, codes
