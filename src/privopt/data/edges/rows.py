"""What becomes of each row of an edge list, and which lists the gate refuses."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data import gate
from privopt.data.edges.vertices import UNKNOWN, Vertices
from privopt.numerics.arrays import Flags, Floats, Ints

NO_PAIRS: Ints = np.empty((2, 0), np.int64)
AS_SPARSE = "Give an adjacency matrix as scipy.sparse.csr_array(matrix)."


class Status(IntEnum):
    USABLE = 0
    LOOP = 1
    WEIGHT = 2
    UNKNOWN = 3
    BLANK = 4
    CELLS = 5
    COMMENT = 6
    QUOTE = 7
    HEADER = 8


# What the rows have, and what to do about it.
CAUSES = {
    Status.LOOP: ("the same vertex at both ends", "Check that the right columns are read."),
    Status.WEIGHT: (
        "a weight that is blank, text, negative, infinite or tiny",
        "Check the column of weights, and set decimal to say what 1,234 means.",
    ),
    Status.UNKNOWN: (
        "an end that is not one of the vertices",
        "Check the columns and the encoding, and that the vertices are all listed as the edges "
        "spell them. n_vertices means the numbers from 0. To study a small part of a graph, "
        "remove the other edges first.",
    ),
    Status.BLANK: ("a blank end", "Check that the right columns are read, or remove those rows."),
    Status.CELLS: (
        "too many or too few cells",
        "A row must match the header or, without one, hold only two ends and any weight. If there "
        "are row numbers or other columns, set columns to the positions from 0 of the ends and "
        "any weight, as in columns=[1, 2] or --columns 1,2. An adjacency list, an adjacency matrix "
        "or a METIS file must first be saved with an edge on each row.",
    ),
    Status.COMMENT: (
        "# or % before their first cell",
        "Put a space after the mark if they are comments, or else put that cell in quotes.",
    ),
    Status.QUOTE: (
        "a quote that is not closed on the same line",
        'Remove it. If the file is sound, set quoting="backslash" if it writes a quote as \\", '
        'quoting="none" if it never quotes a cell, or quoting="standard" if its quoted cells span '
        "lines. That needs a header, so give any columns by name.",
    ),
    Status.HEADER: (
        "a header with other columns than the rows above",
        "Save each table in a file of its own, with its header at the top.",
    ),
}
# Such a row cannot be an edge, as a table's row without an identifier cannot be a person's.
MALFORMED = (Status.CELLS, Status.BLANK, Status.COMMENT)


@dataclass(frozen=True, repr=False)
class EdgeRows:
    """A run of rows: their ends' positions, their weights if wanted, and their `Status`.

    `strays` has (2, rows) numbers for the ends of those with an unknown vertex. `path`, `numbers`
    and `text` say where the rows are and how they are written, if that is known.
    """

    first: Ints
    second: Ints
    weights: Floats | None
    status: NDArray[np.int8]
    strays: Ints
    path: Path | None = None
    numbers: Ints | None = None
    text: Any = None


def rows_of(
    first: Any,
    second: Any,
    weights: Floats | None,
    vertices: Vertices,
    malformed: Flags | None = None,
) -> EdgeRows:
    """Look up two NumPy or Arrow columns. The rows that are `malformed` are not read."""
    one, other = vertices.positions(first), vertices.positions(second)
    status = np.zeros(len(one), np.int8)
    status[one == other] = Status.LOOP
    lost = np.flatnonzero(np.minimum(one, other) == UNKNOWN)
    status[lost] = Status.UNKNOWN
    for cells, found in ((first, one), (second, other)):
        unknown = lost[found[lost] == UNKNOWN]
        status[unknown[are_blank(cells.take(unknown))]] = Status.BLANK
    if malformed is not None:
        status[malformed] = Status.CELLS
    lost = lost[status[lost] == Status.UNKNOWN]
    ends = [vertices.identities(cells.take(lost)) for cells in (first, second) if len(lost)]
    return EdgeRows(one, other, weights, status, np.array(ends) if ends else NO_PAIRS)


def are_blank(cells: Any) -> Flags:
    """Empty cells, and marks such as NA."""
    if isinstance(cells, np.ndarray):
        return np.isnan(cells)
    from privopt.data.labels import folded

    return folded(cells).is_null().to_numpy(zero_copy_only=False)


def check_structure(counts: Ints) -> None:
    """The gate, for the number of rows with each `Status`. Weights are values, and have no say."""

    def refuse(how_many: str, status: Status) -> None:
        cause, remedy = CAUSES[status]
        gate.refuse(f"{how_many} rows of the edge list have {cause}. {remedy}")

    rows = int(counts.sum())
    for status in (Status.QUOTE, Status.HEADER):  # Either may change what other rows mean.
        if counts[status]:
            refuse("One or more", status)
    malformed = int(counts[list(MALFORMED)].sum())
    if gate.too_many(malformed, rows):
        refuse("Many", max(MALFORMED, key=counts.__getitem__))
    # Fewer may be meant, to leave some vertices out. A noisy count reports those.
    if 2 * counts[Status.UNKNOWN] > rows:
        refuse("Most", Status.UNKNOWN)
