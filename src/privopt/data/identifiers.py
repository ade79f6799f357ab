"""Which spellings of an identifier are one person."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data.parsing import PADDING, as_floats, from_objects, is_missing, may_hold
from privopt.numerics.arrays import Ints


def folded(column: pa.Array) -> pa.Array:
    """One spelling for each person, and null where there is none.

    Spreadsheets and data frames turn 007 into 7 and 7.0. Were those three people, one person
    would count three times, so case, padding, leading zeros and a zero fraction are ignored.
    """
    if pa.types.is_floating(column.type):
        values = as_floats(column)
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            small = (np.abs(values) < 2**63) & (np.floor(values) == values)
        if not (small | np.isnan(values)).all():
            return folded(from_objects(values.tolist()))
        column = pa.array(np.where(small, values, 0).astype(np.int64), mask=~small)
    if pa.types.is_integer(column.type):
        return pc.ascii_ltrim(column.cast(pa.large_string()), "0")
    text = pc.utf8_upper(pc.utf8_trim(column.cast(pa.large_string()), PADDING))
    missing = is_missing(text)
    if missing.true_count:
        text = pc.if_else(missing, None, text)
    if may_hold(text, ".") or may_hold(text, ","):
        text = pc.replace_substring_regex(text, r"[.,]0+$", "")
    return pc.ascii_ltrim(text, "0")


def number_people(spellings: list[pa.Array]) -> tuple[Ints, pa.Array]:
    """A number from 0 for each distinct identifier, or -1 for none; then those identifiers."""
    encoded = pa.chunked_array(spellings, pa.large_string()).dictionary_encode()
    codes = [chunk.indices.fill_null(-1).to_numpy() for chunk in encoded.chunks]
    names = encoded.chunks[-1].dictionary if codes else pa.array([], pa.large_string())
    return np.concatenate([np.empty(0, np.int64), *codes]), names


def spelled(column: pa.Array, mode: str | None) -> pa.Array:
    """A stand-in: each identifier's canonical spelling."""
    return folded(column)
