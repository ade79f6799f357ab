"""The gate: it refuses a private input that may not be a table of rows, each with one owner.

Every proof assumes such a table. The readers apply the gate as they go, and all of an input is read
before any noise is drawn or budget charged. A refusal is the only error that depends on the rows.
It concerns their structure alone: a value that is blank, text or out of bounds is the probe's.
"""

import re
from collections.abc import Sequence
from typing import Any, NoReturn

from privopt.errors import RefusedInputError

SECRET = (
    "Nothing was spent. This refusal depends on the data, so keep it as secret as the data. "
    "`privopt check` shows where the fault is."
)
STRAY_QUOTE = (
    "A quote may have swallowed the rows below it. Remove it, or quote the whole cell and double "
    'its quotes: "5"" tall". If the file is sound, set quoting: to "standard" if its quoted cells '
    'span lines, "backslash" if it writes a quote as \\", or "none" if it never quotes a cell.'
)
NOT_TEXT = (
    "A column that is used has bytes that are not text in this encoding. Set "
    'encoding="cp1252" for a file from Windows, or another encoding, or save every file as UTF-8. '
    "If it is UTF-8 already, mend the cells that hold U+FFFD, the mark of a lost letter."
)
IS_UTF8 = "This file is UTF-8. Leave encoding unset, and save any other file as UTF-8 too."
SECOND_HEADER = (
    "A second header puts the columns in another order. Save each table to a file of its own."
)
TWO_HEADERS = (
    "Two lines near the top could each be the header. Set columns to name the coordinates, or "
    "delete the lines above the header."
)
TOTALS = (
    "The first or last row looks like a total or an average of the others, which is no person's. "
    "Delete it or, if it is a person's, move it among the others."
)
EMPTY_ROWS = (
    "The schema lists None, so an empty row may be a person who gave no answer, or nobody. Delete "
    "the empty rows, or add a column that numbers the people and name it as person."
)
SHIFTED = (
    "Too many rows are broken, or have more or fewer cells than the header, and may have shifted. "
    "Mend the file: quote each cell that holds the separator or a line break, write blank cells "
    'at the end of a row too, and give any row names a heading. If it writes a quote as \\", set '
    'quoting="backslash".'
)
UNIDENTIFIED = "Too many rows have no usable identifier. Check that person names the right column."
DROP = ' To leave these rows out, and accept any bias from that, set unidentified="drop".'
ROUNDED = (
    "Identifiers were rounded, as a spreadsheet or a column of floats does to long numbers, so "
    "several people may share one. Export them again as text."
)
CUT_SHORT = (
    "Every long identifier has only zeros after its 15th digit, as if a spreadsheet had rounded "
    'it. Export them again as text or, if they are whole, set identifiers="exact".'
)
TWO_SPELLINGS = (
    "Some identifiers differ only in letter case, leading zeros or the like, as k7Q and K7q do. "
    'Set identifiers="exact" if those are different people, or "folded" if they are one.'
)

# Dropping this share of the rows moves no share of the people by much more than a point.
TOLERATED = 0.01
# Footnotes and a few blank identifiers pass in a small table too, where the noise is far larger.
FEW_ROWS = 8
# What a row that sums up the others is called.
SUMMARIES = (
    *("TOTAL", "TOTALS", "GRAND TOTAL", "SUBTOTAL", "SUM", "AVERAGE", "AVG", "MEAN", "MEDIAN"),
    *("SUMME", "GESAMT", "GESAMTERGEBNIS", "MITTELWERT", "MOYENNE", "TOTAL GÉNÉRAL", "TOTAAL"),
    *("TOTALE", "TOTAL GENERAL", "PROMEDIO", "ALL", "OVERALL"),
)
# What a byte that is not text becomes when it is decoded.
REPLACEMENT = "\ufffd"


def refuse(problem: str, path: object = None) -> NoReturn:
    """`problem` is fixed text that names the cause and a remedy. It holds no cell and no count."""
    place = "" if path is None else f"{path}: "
    raise RefusedInputError(f"{place}{problem} {SECRET}") from None


def problem_of(error: RefusedInputError) -> str:
    """A refusal's cause and remedy, for where its secrecy is already known or is not needed."""
    return str(error).replace(SECRET, "").strip()


def too_many(lost: int, rows: int) -> bool:
    """Whether this many rows without an owner are too many to drop unseen."""
    return lost > TOLERATED * rows and (lost > FEW_ROWS or 2 * lost >= rows)


def check_text(column: Any, path: object, encoding: str = "utf-8") -> None:
    """For an Arrow column of decoded text. In the wrong encoding, one name could be two."""
    import pyarrow.compute as pc

    if not len(foreign := column.filter(pc.invert(pc.string_is_ascii(column)))):
        return
    if pc.any(pc.match_substring(foreign, REPLACEMENT)).as_py():
        refuse(NOT_TEXT, path)
    if not encoding.lower().startswith("utf"):
        written = " ".join(foreign.unique().to_pylist()).encode(encoding, "replace")
        if not written.isascii() and REPLACEMENT not in written.decode(errors="replace"):
            refuse(IS_UTF8, path)


def check_headers(cells: Any, names: Sequence[str], used: Sequence[int], path: object) -> None:
    """For an Arrow table of the `used` columns. Joined files may bring their own headers."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if len(used) < 2 or not all(map(pa.types.is_large_string, cells.schema.types)):
        return
    for at in range(len(used)):
        cells = cells.filter(pc.is_in(cells[at], pa.array(filter(None, names), pa.large_string())))
    for row in set(zip(*(column.to_pylist() for column in cells.columns), strict=True)):
        if len(set(row)) == len(row) and list(row) != [names[at] for at in used]:
            refuse(SECOND_HEADER, path)


def check_totals(
    top: Sequence[list[str]], bottom: Sequence[list[str]], used: Sequence[int], path: object
) -> None:
    """A row of totals moves with every person. Give the table's first rows, and its last.

    Notes may stand beyond it, with no figure in the `used` columns. If its name is in one of those,
    the row is dropped for having no identifier, or for text.
    """
    for rows in (top, bottom[::-1]):
        filled = [row for row in rows if all(row[at].strip() for at in used)]
        figures = [row for row in filled if any(re.search(r"\d", row[at]) for at in used)]
        for end in filled[:1] + figures[:1]:
            at = next((at for at, cell in enumerate(end) if cell.strip()), None)
            if at is None or at in used:
                continue
            # Such as a rating.
            is_a_value = any(row[at] == end[at] and row != end for row in (*top, *bottom))
            if end[at].partition("(")[0].strip(" :").upper() in SUMMARIES and not is_a_value:
                refuse(TOTALS, path)
