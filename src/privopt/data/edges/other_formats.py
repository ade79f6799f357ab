"""Graph formats that are no edge lists. Some of their lines would pass for edges."""

import re
from collections.abc import Sequence
from pathlib import Path

from privopt.data import gate
from privopt.data.formats.signatures import PACKED_SUFFIXES
from privopt.errors import InputError

# Each format's suffixes, a line near the top that gives it away, and a function that loads it.
FORMATS = {
    "an adjacency list": (".adjlist .adj", None, "networkx.read_adjlist"),
    "a METIS file": (".graph .metis", None, None),
    "an LGL file": (".lgl", None, None),
    "a TGF file": (".tgf", None, None),
    "a Matrix Market file": (".mtx .mm", r"%+ ?MatrixMarket ", "scipy.io.mmread"),
    "a GML file": (".gml", r"graph\s*(\[|$)", "networkx.read_gml"),
    "a GraphML file": (".graphml", r"(<.*)?<graphml\b", "networkx.read_graphml"),
    "a GEXF file": (".gexf", r"(<.*)?<gexf\b", "networkx.read_gexf"),
    "a Pajek file": (".paj", r"\*vertices\s+\d", "networkx.read_pajek"),
    "a LEDA file": (".leda", r"LEDA\.GRAPH", "networkx.read_leda"),
    "a DIMACS file": (".dimacs", r"p\s+[a-z]+\s+\d+\s+\d+$", None),
    "a DOT file": (".dot .gv", r"(strict\s+)?(di)?graph\b[^,;\t]*\{", None),
    "a UCINET file": (".dl", r"dl[\s,]+n\s*=", None),
    "a GDF file": (".gdf", r"nodedef>", None),
}


def check_suffix(path: Path) -> None:
    unpacked = Path(path.stem) if path.suffix.lower() in PACKED_SUFFIXES else path
    for name, (suffixes, _, loader) in FORMATS.items():
        if unpacked.suffix.lower() in suffixes.split():
            raise InputError(
                f"{path} is named like {name}. {_remedy(loader)} If it has an edge on each line "
                "already, rename it to end in .txt."
            )


def check_top(lines: Sequence[str], path: Path) -> None:
    for name, (_, pattern, loader) in FORMATS.items():
        if pattern and any(re.match(pattern, line, re.IGNORECASE) for line in lines):
            gate.refuse(f"This looks like {name}. {_remedy(loader)}", path)


def _remedy(loader: str | None) -> str:
    in_python = f", or load it with {loader} and pass the result" if loader else ""
    return f"Save it with an edge on each line{in_python}."
