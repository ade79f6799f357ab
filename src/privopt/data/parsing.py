"""What a cell means. Each result depends on its own cell alone, and no cell raises an error."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats


class Marks(NamedTuple):
    """What the mark means in 1,234 and in 1.234. Every other number speaks for itself."""

    comma: Literal["fraction", "thousands", "unknown"] = "unknown"
    point: Literal["fraction", "thousands", "unknown"] = "fraction"


FRACTIONS = Marks("fraction", "fraction")
PADDING = " \t\r\n\"'\u00a0\u202f\u200b\ufeff"
MISSING = ["", "-", ".", "?", "NA", "N/A", "#N/A", "<NA>", "NAN", "NAT", "NULL", "NONE", "\\N"]
NUMBER = r"^[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d+)?$"
INFINITE = r"^\+?(INF|INFINITY)$"
NOT_FINITE = r"^[+-]?(INF|INFINITY|NAN)$"
# Stands for a cell that cannot be turned into text.
UNREADABLE = "(unreadable)"
# Stands for every cell of a row that has too many or too few. Such a row has no owner.
SHIFTED = "(a row of another length)"
NOT_NUMBERS_OR_TEXT = "A named column holds dates, times or lists. Name one of numbers or text."
WHOLE_POINTS = (
    " If each list is a point, name that column alone and give the domain as many axes, as with "
    "Sphere(384), --sphere 384 or --dimensions 384."
)
# Such as $, R$ or €. A cent is no whole unit.
CURRENCY = r"(?:[A-Z]{1,2}\$|[^\P{Sc}¢￠])"
PRICE = rf"^([-+\x{{2212}}]?){CURRENCY}\pZ*(.+)$|^(.+?)\pZ*{CURRENCY}$"


def from_objects(objects: Iterable[object]) -> pa.Array:
    """Python values as text, since a type inferred for them all would depend on each of them."""
    values = list(objects)
    if set(map(type, values)) == {str}:  # A shortcut with the same results.
        with suppress(UnicodeError):
            return pa.array(values, pa.large_string())
    return pa.array(list(map(spelling, values)), pa.large_string())


def spelling(value: object) -> bytes | None:
    if value is None:  # The word could be a label.
        return None
    if isinstance(value, bytes):
        value = _decoded(value)
    elif isinstance(value, bool | np.bool_):
        value = int(value)
    elif isinstance(value, float | np.floating):
        # Whole numbers are written in full, as an integer would be. One that may have been rounded
        # keeps its point, for the gate to see.
        value = number = float(value)
        if number.is_integer():
            value = int(number) if abs(number) < 2**53 else f"{number:.1f}"
    try:
        return str(value).encode(errors="backslashreplace")
    except Exception:
        return UNREADABLE.encode()


def _decoded(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        # Some libraries hand over a UUID as its bytes, and a CSV file has it as text.
        return str(UUID(bytes=raw)) if len(raw) == 16 else raw.decode(errors="backslashreplace")


def simplified(column: pa.Array | pa.ChunkedArray, dates: bool = False) -> pa.Array:
    """The same cells as one array of integers, floats or valid text, or of `dates` and times."""
    kind, types = column.type, pa.types
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks == 1:
            return simplified(column.chunk(0), dates)
        if kind == pa.large_string() or not column.num_chunks:
            return simplified(column.combine_chunks(), dates)
        return pa.concat_arrays([simplified(chunk, dates) for chunk in column.chunks])
    if types.is_integer(kind) or types.is_floating(kind):
        return column
    if dates and (types.is_date(kind) or types.is_timestamp(kind) or types.is_time(kind)):
        return column
    if types.is_dictionary(kind):
        return simplified(column.dictionary, dates).take(column.indices)
    if isinstance(kind, pa.UuidType):
        return from_objects(column.to_pylist())
    if isinstance(kind, pa.BaseExtensionType):
        return simplified(column.storage, dates)
    if types.is_boolean(kind) or types.is_null(kind):
        return column.cast(pa.int8())
    if types.is_decimal(kind):  # With many decimal places, Arrow spells zero as 0E-10.
        return pc.replace_substring_regex(column.cast(pa.large_string()), r"^0E.*", "0")
    if types.is_nested(kind) or types.is_temporal(kind):
        raise InputError(NOT_NUMBERS_OR_TEXT + WHOLE_POINTS * types.is_nested(kind))
    # The copy frees a slice from its parent's bytes, which `may_hold` would search.
    raw = pa.concat_arrays([column.cast(pa.large_binary())])
    try:
        return raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        return from_objects(raw.to_pylist())


def numbers(column: pa.Array, marks: Marks) -> tuple[Floats, Flags]:
    """Each cell's number or NaN, and whether it held text other than a mark for "missing"."""
    has_text = np.zeros(len(column), np.bool_)
    if not is_text(column):
        return as_floats(column), has_text
    # A shortcut with the same results: the finite numbers that Arrow reads are those of NUMBER.
    # Failing is slow, so a few cells are tried first.
    if marks.point == "fraction":
        with suppress(pa.ArrowInvalid):
            as_floats(column[:16])
            values = as_floats(column)
            if np.count_nonzero(~np.isfinite(values)) == column.null_count:
                return values, has_text
    text = _with_decimal_points(pc.utf8_trim(column, PADDING), marks)
    is_number = pc.match_substring_regex(text, NUMBER)
    values = as_floats(pc.if_else(is_number, text, None)).copy()
    others = pc.invert(is_number).fill_null(False)
    words = pc.ascii_upper(text.filter(others))
    harmless = pc.or_(is_missing(words), pc.match_substring_regex(words, NOT_FINITE))
    has_text[as_flags(others)] = ~as_flags(harmless)
    # As in a column of floats. In a table of distances it means that there is no route.
    infinite = as_flags(pc.match_substring_regex(words, INFINITE))
    values[np.flatnonzero(as_flags(others))[infinite]] = np.inf
    if len(left := np.flatnonzero(has_text)):
        values[left] = _prices(column.take(left), marks)
        has_text[left] = np.isnan(values[left])
    return values, has_text


def _prices(text: pa.Array, marks: Marks) -> Floats:
    """Numbers with a currency sign, or NaN. By default 1.234 € is as unclear as $1,234."""
    marks = marks._replace(point="unknown") if marks.comma == "unknown" else marks
    text = pc.utf8_trim(text, PADDING)
    text = pc.if_else(pc.match_substring_regex(text, PRICE), text, None)
    text = _with_decimal_points(pc.replace_substring_regex(text, PRICE, r"\1\2\3"), marks)
    return as_floats(pc.if_else(pc.match_substring_regex(text, NUMBER), text, None))


def as_python_writes(text: pa.Array, marks: Marks) -> pa.Array:
    """Numbers without their thousands, and null for an unclear one. Other text stays as it is."""
    rewritten = _with_decimal_points(text, marks)
    kept = pc.if_else(pc.match_substring_regex(rewritten, NUMBER), rewritten, text)
    return pc.if_else(pc.equal(rewritten, UNREADABLE), None, kept)


def _with_decimal_points(text: pa.Array, marks: Marks) -> pa.Array:
    """Rewrite numbers as Python writes them."""
    if may_hold(text, "\u2212"):
        text = pc.replace_substring(text, "\u2212", "-")
    separators = [(",", ".", marks.comma), (".", ",", marks.point)]
    separators += [(mark, ".,", "thousands") for mark in " \u00a0\u202f'\u2019"]
    for mark, point, meaning in separators:
        if not may_hold(text, mark):
            continue
        group = rf"([{mark}]\d{{3}})"
        lone = rf"^[+-]?[1-9]\d{{0,2}}{group}"
        more = rf"({group}+|{group}*[{point}]\d*)" + ("?" if meaning == "thousands" else "")
        if (grouped := pc.match_substring_regex(text, f"{lone}{more}$")).true_count:
            text = pc.if_else(grouped, pc.replace_substring(text, mark, ""), text)
        if meaning == "unknown":
            text = pc.if_else(pc.match_substring_regex(text, f"{lone}$"), UNREADABLE, text)
    return pc.replace_substring(text, ",", ".") if may_hold(text, ",") else text


def is_blank(column: pa.Array) -> Flags:
    if not is_text(column):
        return as_flags(column.is_null())
    return as_flags(pc.equal(pc.utf8_trim(column, PADDING), "").fill_null(True))


def is_shifted(column: pa.ChunkedArray) -> Flags:
    if not is_text(column):
        return np.zeros(len(column), np.bool_)
    return as_flags(pc.equal(column, SHIFTED).fill_null(False))


def is_absent(text: pa.Array) -> Flags:
    """Whether each cell is blank, or a mark for "missing"."""
    return as_flags(is_missing(pc.ascii_upper(pc.utf8_trim(text, PADDING).fill_null(""))))


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def may_hold(text: pa.Array, character: str) -> bool:
    """False only if no cell has the character. It lets steps that change nothing be skipped."""
    content = text.buffers()[2]
    return content is not None and character.encode() in content.to_pybytes()


def is_missing(upper_case: pa.Array) -> pa.Array:
    return pc.is_in(upper_case, pa.array(MISSING, upper_case.type))


def as_floats(column: pa.Array) -> Floats:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def as_flags(column: pa.Array) -> Flags:
    return column.to_numpy(zero_copy_only=False)
