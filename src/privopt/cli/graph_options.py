"""The arguments that name a graph, and their conversion for the library."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support import options
from privopt.errors import InputError

LIST_HELP = "a file with one on each line, or FIRST:LAST for a run of numbers"
_PANEL = "Public vertices (give one)"

EdgeList = Annotated[
    list[str], Argument(help="Edge lists: text with an edge on each line, Parquet or xlsx.")
]
NVertices = Annotated[
    int | None, Option(help="How many, if they are numbered from 0.", rich_help_panel=_PANEL)
]
VertexList = Annotated[
    str | None, Option(help=f"Their names: {LIST_HELP}.", metavar="LIST", rich_help_panel=_PANEL)
]
EdgeColumns = Annotated[
    str | None,
    Option(
        help="The two ends and any weight, by name or by position from 0, if they are not first.",
        metavar="A,B",
        rich_help_panel="Table",
    ),
]


def graph_of(
    paths: list[str],
    n_vertices: int | None,
    vertices: str | None,
    columns: str | None,
    encoding: str,
    sheet: str | None = None,
    decimal: str | None = None,
) -> tuple["po.File", dict[str, Any]]:
    """The edges, and the keyword arguments that go with them."""
    if (n_vertices is None) == (vertices is None):
        raise InputError(
            "Give either --n-vertices, if the vertices are numbered from 0, or --vertices. "
            "They must be public, and include those with no edges."
        )
    file = options.table_of(paths, encoding, sheet, decimal)
    names: Any = options.columns_of(columns)
    if names and all(name.isdecimal() for name in names):
        names = list(map(int, names))
    listed = None if vertices is None else vertex_list(vertices, encoding, file.paths())
    return file, {"n_vertices": n_vertices, "vertices": listed, "columns": names}


def vertex_list(text: str, encoding: str, private: Sequence[Path] = ()) -> Sequence[int | str]:
    """A run of numbers, or the path of a public list, which is none of the `private` files."""
    if run := re.fullmatch(r"(\d{1,18}):(\d{1,18})", text):
        if int(run[1]) > int(run[2]):
            raise InputError(f"{text} is empty. Put the smaller number first.")
        return range(int(run[1]), int(run[2]) + 1)
    from privopt.data.public.vertex_lists import read_vertices

    return read_vertices(text, encoding, private)
