"""Refusing a dense adjacency matrix, whose first two columns would pass for edges.

A matrix's row holds a number for each vertex. That an edge list has no such row is a precondition,
like the limit on a line's length. The number of rows is private, and plays no part.
"""

import re
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from privopt.data.edges.graph import AS_SPARSE
from privopt.data.parsing import NUMBER
from privopt.errors import InputError

# With fewer vertices, a matrix's row is as wide as an edge.
FEWEST_VERTICES = 4
# In a file one row decides, so it must be wider than any edge with its weight, time and the like.
FEWEST_IN_FILES = 8


def refuse_matrix_rows(rows: Sequence[Sequence[Any]], count: int) -> None:
    def is_matrix_row(row: Sequence[Any]) -> bool:
        return len(row) == count and all(
            isinstance(cell, Real) or (isinstance(cell, str) and re.match(NUMBER, cell))
            for cell in row
        )

    if count >= FEWEST_VERTICES and rows and all(map(is_matrix_row, rows)):
        raise InputError(
            f"Every row has a number for each vertex. {AS_SPARSE} If they are edges, set columns."
        )


def refuse_matrix_lines(path: Path, lines: pa.Array, separators: str, count: int) -> None:
    """One line is enough, since the others may be titles. It may start with its vertex's name."""
    if count < FEWEST_IN_FILES:
        return
    lines = lines.filter(pc.greater_equal(pc.binary_length(lines), 2 * count - 1))
    for separator in separators:
        gap = " +" if separator == " " else f" *[{separator}] *"
        number = r'"?[-+]?\d+(\.\d*)?([eE][-+]?\d+)?"?'
        number = number if separator == "," else number.replace(r"\.", "[.,]")
        label = rf"[^\t;|,{separator}]*"
        for first, gaps in ((number, count - 1), (label, count)):
            numeric = lines.filter(pc.match_substring_regex(lines, f"^{first}({gap}{number})+$"))
            if pc.equal(pc.count_substring_regex(numeric, gap), gaps).true_count:
                raise InputError(
                    f"{path} has a row with a number for each vertex, as in an adjacency matrix. "
                    "Save it with an edge on each row or, if these are edges, set columns."
                )
