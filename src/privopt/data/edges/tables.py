"""Edges in files, data frames and lists of rows."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from privopt.data import gate, parsing
from privopt.data.edges import lines
from privopt.data.edges.header import EdgeColumns
from privopt.data.edges.other_formats import check_suffix
from privopt.data.edges.rows import EdgeRows, rows_of
from privopt.data.edges.vertices import Vertices
from privopt.data.formats import frames, readers
from privopt.data.formats.files import File
from privopt.data.formats.signatures import Format, format_of
from privopt.numerics.arrays import Flags

BATCH_ROWS = 2**20


def frame_rows(frame: Any, wanted: EdgeColumns) -> EdgeRows:
    return _column_rows(frames.frame_columns(frame, wanted), wanted.vertices, parsing.Marks())


def object_rows(rows: Iterable[Any], vertices: Vertices, places: list[int], bare: bool) -> EdgeRows:
    """Python rows, which if `bare` must hold nothing else. A pair has a weight of 1.

    The third cell may be a NetworkX dictionary of attributes.
    """
    given = list(rows)
    if given and all(isinstance(row, str | os.PathLike | File) for row in given):
        gate.refuse(
            "The list holds paths or text, and an edge is a pair. Give several files as "
            "File('a.csv', 'b.csv')."
        )
    listed = [row if type(row) in (tuple, list) else _plain(row) for row in given]
    widths = np.fromiter(map(len, listed), np.int64, len(listed))
    malformed = widths <= max(places[:2])
    if bare:
        for at in np.flatnonzero(widths > len(places)):
            malformed[at] = widths[at] > 3 or not isinstance(listed[at][2], Mapping)
    absent = (None, None, 1 if bare else None)
    found = [
        _column([row[at] if at < len(row) else default for row in listed])
        for at, default in zip(places, absent, strict=False)
    ]
    return _column_rows(found, vertices, parsing.Marks(), malformed=malformed)


def _plain(row: Any) -> Sequence[Any]:
    row = row.tolist() if hasattr(row, "tolist") else row
    return list(row) if isinstance(row, list | tuple | set | frozenset) else []


def _column(values: list[Any]) -> pa.Array:
    if set(map(type, values)) == {int}:  # A shortcut with the same results.
        with suppress(OverflowError):
            return pa.array(np.array(values, np.int64))
    return parsing.from_objects(
        value.get("weight", 1) if isinstance(value, Mapping) else value for value in values
    )


def file_rows(file: File, wanted: EdgeColumns) -> Iterator[EdgeRows]:
    for path in file.paths():
        check_suffix(path)
        with readers.reading(path):
            found, marks = format_of(path), readers.marks_for(file, None)
            if found is Format.WORKBOOK:
                yield from lines.sheet_rows(file, path, wanted)
            elif found is Format.TEXT:
                yield from lines.text_rows(file, path, wanted)
            elif found is Format.NPY:
                gate.refuse("It is a NumPy array. Open it with numpy.load, and pass that.", path)
            elif runs := list(
                chain.from_iterable(readers.read_pieces(file, path, wanted, 0, None, BATCH_ROWS))
            ):
                table = pa.concat_tables(run.columns for run in runs)
                yield _column_rows(table.columns, wanted.vertices, marks, path)


def _column_rows(
    columns: Sequence[Any],
    vertices: Vertices,
    marks: parsing.Marks,
    path: Path | None = None,
    malformed: Flags | None = None,
) -> EdgeRows:
    first, second, *rest = map(parsing.simplified, columns)
    weights = parsing.numbers(rest[0], marks)[0] if rest else None
    return replace(rows_of(first, second, weights, vertices, malformed), path=path)
