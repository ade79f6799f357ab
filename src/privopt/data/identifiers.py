"""Which spellings of an identifier are one person. Each result depends on its own cell alone."""

from typing import Literal, NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.data.gate import REPLACEMENT, SUMMARIES
from privopt.data.parsing import (
    MISSING,
    PADDING,
    as_flags,
    as_floats,
    from_objects,
    is_missing,
    may_hold,
)
from privopt.numerics.arrays import Flags, Ints

# A bare 12e4 may be hexadecimal, so a number needs its point or its plus.
EXPONENT = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d\d?$"
# A float that may be too large to hold every digit, as Python writes it.
LONG_FLOAT = r"^-?\d{16,}\.0$"
# Spreadsheets and %g keep six digits of a number that they give an exponent.
ROUNDED_DIGITS = 6
# R writes 100000 as 1e+05, exactly. Spreadsheets give an exponent only from here.
SHORTEST_ROUNDED = 1e11
# A guarded blank, ="", is trimmed to its sign.
NOBODY = [*MISSING, "=", *SUMMARIES, *(f"{word}:" for word in SUMMARIES)]


class Spellings(NamedTuple):
    """`names` is null where a row has no usable identifier, as a `rounded` one is not."""

    names: pa.Array
    rounded: int


def spelled(column: pa.Array, mode: str | None = None) -> pa.Array:
    return read(column, mode).names


def read(column: pa.Array, mode: str | None) -> Spellings:
    """One name for spellings that are certainly the same or, if "folded", that may be."""
    names, rounded = _canonical(column)
    if not pa.types.is_integer(column.type):
        nobody = pc.is_in(pc.utf8_upper(names), pa.array(NOBODY, names.type))
        if may_hold(names, REPLACEMENT):  # Whoever decoded it lost a letter.
            nobody = pc.or_kleene(nobody, pc.match_substring(names, REPLACEMENT))
        if (unusable := as_flags(nobody) | rounded).any():
            names = pc.if_else(unusable, None, names)
    return Spellings(loosened(names) if mode == "folded" else names, int(rounded.sum()))


def folded(column: pa.Array) -> pa.Array:
    """The loosest spelling of any name, and null for a missing one."""
    names = _canonical(column)[0]
    return loosened(pc.if_else(is_missing(pc.utf8_upper(names)), None, names))


def loosened(names: pa.Array) -> pa.Array:
    """What `spelled` gave, without case, compatibility forms, leading zeros or a zero fraction."""
    if _is_ascii(names):
        names = pc.ascii_upper(names)
    else:
        names = _normal(pc.utf8_upper(_normal(names, "NFKC")), "NFKC")
    if may_hold(names, ".") or may_hold(names, ","):
        names = pc.replace_substring_regex(names, r"[.,]0+$", "")
    return pc.ascii_ltrim(names, "0")


def _canonical(column: pa.Array) -> tuple[pa.Array, Flags]:
    """Each cell as text, and whether it is a number that has lost its last digits.

    Padding, Unicode composition and a spreadsheet's guard are ignored, and so is the way in which
    a whole number is written: spreadsheets and data frames turn 007 into 7 and 7.0.
    """
    rounded = np.zeros(len(column), np.bool_)
    if pa.types.is_floating(column.type):
        values, limit = as_floats(column), 2.0 ** {16: 11, 32: 24, 64: 53}[column.type.bit_width]
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            rounded = np.abs(values) >= limit
            whole = ~rounded & (np.floor(values) == values)
        if not (whole | np.isnan(values)).all():
            return _canonical(from_objects(values.tolist()))[0], rounded
        column = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~whole)
    text = column.cast(pa.large_string())
    if pa.types.is_integer(column.type):
        return text, rounded
    text = pc.utf8_trim(text if _is_ascii(text) else _normal(text, "NFC"), PADDING)
    if may_hold(text, '="'):
        text = pc.replace_substring_regex(text, r'^="+\s*', "")
    marked = may_hold(text, ".") or may_hold(text, ",")
    if marked:
        long = as_flags(pc.match_substring_regex(text, LONG_FLOAT).fill_null(False))
        rounded[long] = np.abs(as_floats(text.filter(long))) >= 2**53
        # But 1,000 may be a thousand.
        text = pc.replace_substring_regex(text, r"^(-?\d+)[.,](00?|0{4,})$", r"\1")
    if (marked or may_hold(text, "+")) and (may_hold(text, "e") or may_hold(text, "E")):
        text, shortened = _without_exponents(text)
        rounded |= shortened
    if (digits := pc.ascii_is_decimal(text)).true_count:
        text = pc.if_else(digits, pc.ascii_lpad(pc.ascii_ltrim(text, "0"), 1, "0"), text)
    return text, rounded


def _without_exponents(text: pa.Array) -> tuple[pa.Array, Flags]:
    found = as_flags(pc.match_substring_regex(text, EXPONENT).fill_null(False))
    cells = pc.replace_substring(text.filter(found), ",", ".")
    values = as_floats(cells)
    digits = pc.binary_length(pc.replace_substring_regex(cells, r"\.|[eE].*", "")).to_numpy()
    # Java, which writes no plus, gives every digit but the last zeros.
    padded = as_flags(pc.match_substring(cells, "+")) & (values >= 10.0 ** digits.clip(max=99))
    padded &= (digits <= ROUNDED_DIGITS) & ((digits > 2) | (values >= SHORTEST_ROUNDED))
    rounded = np.zeros(len(text), np.bool_)
    rounded[found] = padded | (values >= 2**53)
    whole = (np.floor(values) == values) & (values < 2**53)
    found = found.copy()
    found[found] = whole
    written = pa.array(values[whole].astype(np.int64)).cast(text.type)
    return pc.replace_with_mask(text, pa.array(found), written), rounded


def _is_ascii(text: pa.Array) -> bool:
    """True only if every cell is. It lets steps that change nothing be skipped."""
    content = text.buffers()[2]
    return content is None or np.frombuffer(content, np.uint8).max(initial=0) < 128


def _normal(text: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """By Python, so that the keys that a stream has stored do not depend on Arrow's version."""
    foreign = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    cells = [normalize(form, cell) for cell in text.filter(foreign).to_pylist()]
    return pc.replace_with_mask(text, foreign, pa.array(cells, text.type))


def number_people(spellings: list[pa.Array]) -> tuple[Ints, pa.Array]:
    """A number from 0 for each distinct identifier, or -1 for none; then those identifiers."""
    encoded = pa.chunked_array(spellings, pa.large_string()).dictionary_encode()
    codes = [chunk.indices.fill_null(-1).to_numpy() for chunk in encoded.chunks]
    names = encoded.chunks[-1].dictionary if codes else pa.array([], pa.large_string())
    return np.concatenate([np.empty(0, np.int64), *codes]), names
