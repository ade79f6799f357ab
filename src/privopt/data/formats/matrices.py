"""Private matrices that were given as Python values. No cell decides an error.

Arrow is imported only when it is needed, so that plain arrays do not wait for it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from privopt.data import gate
from privopt.numerics.arrays import Floats


def cell_numbers(cells: Iterable[object]) -> Floats:
    """Each cell's number as in any table, or NaN if it has none."""
    from privopt.data import parsing

    return parsing.numbers(parsing.from_objects(cells), parsing.Marks())[0]


def listed_matrix(rows: Sequence[Any], width: int | None, owner: str, column: str) -> Floats:
    """(n, width) from a list of rows. A row of another length is all NaN.

    No probe would notice if that were most rows, so the gate refuses it. Without `width`, it is the
    length that over half the rows have, which is the same for any two neighbours that pass.
    """
    from privopt.data.formats.frames import cells_of

    lengths = Counter(len(row) for row in rows if is_row(row))
    found = width or max(lengths, key=lengths.__getitem__, default=0)
    if not found or (rows and 2 * lengths[found] <= len(rows)):
        columns = f"{width:,} columns" if width else "the same columns"
        gate.refuse(
            f"The list must have a row for each {owner}, and the rows must have {columns}: one "
            f"number for each {column}. Mend the rows, or give a 2-D array."
        )
    cells = chain.from_iterable(cells_of(row, found) for row in rows)
    return cell_numbers(cells).reshape(len(rows), found)


def is_row(item: object) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) == 1
