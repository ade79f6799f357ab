"""The arguments that name a graph, and their conversion for the library."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support import options
from privopt.errors import InputError

LIST_HELP = "a file with one on each line, or FIRST:LAST for a run of numbers"
_NUMBERS = r"\d+([\t;|, ]+-?[\d.]+)+"
_HEADER = re.compile(
    r'"?(?:(?:vertex|node)[ _]?)?(?:id|name|vertex|node)"? *(?:([\t;|,]).*)?', re.IGNORECASE
)
_TITLE_LINES = 5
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
    """A public list, or the first column of a table that heads it with a word like id or name.

    Whole numbers may have any header, and more numbers beside them. A line may be `# text`.
    """
    if run := re.fullmatch(r"(\d{1,18}):(\d{1,18})", text):
        if int(run[1]) > int(run[2]):
            raise InputError(f"{text} is empty. Put the smaller number first.")
        return range(int(run[1]), int(run[2]) + 1)
    from privopt.data.formats.readers import reading

    file, lines = po.File(text, encoding=encoding), []
    for path in file.paths():
        if any(map(path.samefile, private)):
            raise InputError(f"{path} holds the private edges. Give a public list of vertices.")
        with reading(path), file.open_text(path) as opened:
            lines += _below_header([line for line in map(str.strip, opened) if line[:2] != "# "])
    names = list(filter(None, lines))
    if any("\0" in name for name in names):
        raise InputError(f"{text} must be text with a vertex on each line. Check --encoding.")
    if len(names) > 1 and all(re.fullmatch(_NUMBERS, name) for name in names[1:]):
        names = _first_column(names, text)
    whole = [re.fullmatch(r"(0|-?[1-9]\d{0,18})(\.0+)?", name) is not None for name in names]
    if any(whole) and all(whole[1:]) and (whole[0] or not names[0][0].isdecimal()):
        return [int(name.partition(".")[0]) for name in names[not whole[0] :]]
    return names


def _below_header(lines: list[str]) -> list[str]:
    """A header comes first, or below a title and an empty line. Elsewhere its word is a vertex."""
    bare = [line.strip(",;").strip('"') for line in lines]
    gap = bare.index("") if "" in bare[:_TITLE_LINES] else 0
    for start in (int(bare[:1] == ["sep="]), gap):
        at = next((at for at in range(start, len(bare)) if bare[at]), None)
        if at is not None and (header := _HEADER.fullmatch(lines[at])):
            if not header[1]:
                return bare if _are_codes(bare[at], bare) else bare[at + 1 :]
            rows = csv.reader(lines[at + 1 :], delimiter=header[1])
            return [row[0].strip() for row in rows if row]
    return bare


def _are_codes(word: str, lines: list[str]) -> bool:
    """Whether all are spelled like the word, as are Idaho's ID and the other states."""
    return all(
        line.isalpha() and list(map(str.isupper, line)) == list(map(str.isupper, word))
        for line in filter(None, lines)
    )


def _first_column(lines: list[str], path: str) -> list[str]:
    names = [re.split(r"[\t;|, ]", line)[0] for line in lines]
    if len(set(names)) < len(names):
        raise InputError(f"{path} looks like a list of edges. Give a public list of vertices.")
    return names
