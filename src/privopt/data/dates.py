"""Cells as days since 1970. Each result depends on its own cell alone, and no cell raises."""

import re
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data import parsing
from privopt.data.labels import MOMENT, on_the_clock, spellings
from privopt.numerics.arrays import Flags, Floats

COMPACT = r"^(\d{4})(\d\d)(\d\d)$"
CLOCK = r",?[T ]\d\d?:\d\d.*$"
EPOCH = date(1970, 1, 1).toordinal()
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def days(column: pa.Array, format: str | None) -> tuple[Floats, Flags]:
    """Each cell's day or NaN, and whether it held text other than a mark for "missing"."""
    kind = column.type
    if pa.types.is_date32(kind):
        return parsing.as_floats(column.view(pa.int32())), np.zeros(len(column), np.bool_)
    if pa.types.is_timestamp(kind) or pa.types.is_date64(kind):
        local = on_the_clock(column) if pa.types.is_timestamp(kind) else column
        ticks = local.view(pa.int64()).fill_null(0).to_numpy()
        whole = ticks // (86_400 * PER_SECOND[getattr(kind, "unit", "ms")])
        return np.where(parsing.is_blank(column), np.nan, whole), np.zeros(len(column), np.bool_)
    text, places = spellings(column)
    # A workbook's own dates have the year first, whatever the format of its text.
    found = _year_first(text)
    if format is not None:
        timed = re.search("%[HIXc]", format)
        own = _formatted(text if timed else pc.replace_substring_regex(text, CLOCK, ""), format)
        found = np.where(np.isnan(own), found, own)
    return found[places], (np.isnan(found) & ~parsing.is_absent(text))[places]


def _year_first(text: pa.Array) -> Floats:
    text = pc.replace_substring_regex(text, COMPACT, r"\1-\2-\3")
    text = pc.if_else(pc.match_substring_regex(text, MOMENT), text, "0000-0-0")
    parts = pc.split_pattern(pc.replace_substring_regex(text, MOMENT, r"\1 \2 \3"), " ").flatten()
    year, month, day = parts.cast(pa.int64()).to_numpy().reshape(-1, 3).T
    first, following = (
        (12 * (year - 1970) + month + step).astype("M8[M]").astype("M8[D]").astype(np.int64)
        for step in (-1, 0)
    )
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, first + day - 1, np.nan)


def _formatted(text: pa.Array, format: str) -> Floats:
    """By Python's reader, since Arrow's takes 30 February for a day in March."""

    def day(cell: str) -> float:
        try:
            return datetime.strptime(cell, format).toordinal() - EPOCH
        except ValueError:
            return np.nan

    encoded = text.dictionary_encode()
    return np.array([*map(day, encoded.dictionary.to_pylist())], float)[encoded.indices.to_numpy()]
