"""The arguments that name a graph, and their conversion for the library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import privopt as po
from privopt.cli.support import options
from privopt.errors import InputError

LIST_HELP = "a file with one on each line, or FIRST:LAST for a run of numbers"
_public = options.panel("Public vertices (give one)")

EdgeList = Annotated[
    list[str], Argument(help="Edge lists: text with an edge on each line, Parquet or xlsx.")
]


@dataclass
class VertexOptions:
    n_vertices: Annotated[
        int | None, _public("The number of vertices, if they are numbered from 0.")
    ] = None
    vertices: Annotated[
        str | None, _public(f"The vertices' names: {LIST_HELP}.", metavar="LIST")
    ] = None


@dataclass
class EdgeFormat:
    columns: Annotated[
        str | None,
        options.in_table(
            "The columns of the two ends and any weight, by name or by position from 0.",
            metavar="A,B",
        ),
    ] = None
    encoding: options.Encoding = options.UTF8
    sheet: options.Sheet = None
    quoting: options.Quoting = None

    def graph(
        self, paths: list[str], public: VertexOptions, decimal: str | None = None
    ) -> tuple["po.File", dict[str, Any]]:
        """The edges, and the keyword arguments that go with them."""
        if (public.n_vertices is None) == (public.vertices is None):
            raise InputError(
                "Give either --n-vertices, if the vertices are numbered from 0, or --vertices. "
                "They must be public, and include those with no edges."
            )
        file = options.table_of(paths, self.encoding, self.sheet, decimal, quoting=self.quoting)
        names: Any = options.columns_of(self.columns)
        if names and all(name.isdecimal() for name in names):
            names = list(map(int, names))
        given = public.vertices
        listed = None if given is None else vertex_list(given, self.encoding, file.paths())
        return file, {"n_vertices": public.n_vertices, "vertices": listed, "columns": names}


def vertex_list(text: str, encoding: str, private: Sequence[Path] = ()) -> Sequence[int | str]:
    """A run of numbers, or the path of a public list, which is none of the `private` files."""
    if run := re.fullmatch(r"(\d{1,18}):(\d{1,18})", text):
        if int(run[1]) > int(run[2]):
            raise InputError(f"{text} is empty. Put the smaller number first.")
        return range(int(run[1]), int(run[2]) + 1)
    from privopt.data.public.name_lists import read_vertices

    return read_vertices(text, encoding, private)
