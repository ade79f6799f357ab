"""`privopt leakage`: approximations that leak few bits. They take no budget."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support import graph_options, options
from privopt.cli.support.graph_options import EdgeFormat, VertexOptions
from privopt.cli.support.output import note, say

if TYPE_CHECKING:
    from privopt.leakage.result import Leaky


Bits = Annotated[int | None, Option(help="The most bits that may leak.")]


class Form(StrEnum):
    INDICES = "indices"
    COORDINATES = "coordinates"


def vertex_cover(
    *,
    edges: graph_options.EdgeList,
    bits: Bits = None,
    ratio: Annotated[
        float | None, Option(help="How many times the minimum size the cover may be.")
    ] = None,
    public: VertexOptions,
    files: EdgeFormat,
    out: options.JsonResult,
) -> None:
    """Find a vertex cover that leaks at most a given number of bits.

    Give --bits, --ratio or both. Their product is about twice the number of vertices.
    """
    file, graph = files.graph(edges, public)
    result = po.leakage.vertex_cover(file, bits=bits, ratio=ratio, **graph)
    _show("vertex-cover", result, result.cover.tolist(), out)


def matching_cover(
    edges: graph_options.EdgeList, public: VertexOptions, files: EdgeFormat, out: options.JsonResult
) -> None:
    """Find a vertex cover within twice the minimum, which reveals one matching."""
    file, graph = files.graph(edges, public)
    result = po.leakage.matching_cover(file, **graph)
    _show("matching-cover", result, result.cover.tolist(), out)


def cover_size(
    edges: graph_options.EdgeList, public: VertexOptions, files: EdgeFormat, out: options.JsonResult
) -> None:
    """Estimate a minimum vertex cover's size within a factor of 4, leaking one more bit."""
    file, graph = files.graph(edges, public)
    result = po.leakage.cover_size(file, **graph)
    _show("cover-size", result, [result.size], out)


def k_center(
    *,
    data: options.Data,
    k: Annotated[int, Option("-k", help="The number of centres.")],
    columns: Annotated[str, Option(help="The coordinate columns.", metavar="A,B")],
    form: Annotated[
        Form, Option("--as", help="Print the centres as row indices, from 0, or as coordinates.")
    ] = Form.INDICES,
    metric: Annotated[
        str, Option(help="The distance: euclidean, cityblock or chebyshev.")
    ] = "euclidean",
    bits: Bits = None,
    files: options.TableFormat,
    out: options.JsonResult,
) -> None:
    """Choose k of the points as centres, within twice the least possible radius.

    The centres are real points, so nobody is protected.
    """
    table = files.table(*data)
    settings: dict[str, Any] = {"output": form.value, "metric": metric, "bits": bits}
    result = po.leakage.k_center(table, k, columns=options.columns_of(columns), **settings)
    rows = result.centers.reshape(len(result.centers), -1).tolist()
    _show("k-center", result, [",".join(map(str, row)) for row in rows], out)


def max_e3sat(
    *,
    formula: Annotated[
        str, Argument(help="A DIMACS CNF file, with three variables in each clause.")
    ],
    gamma: Annotated[float | None, Option(help="Satisfy 7/8 - gamma of the clauses.")] = None,
    bits: Bits = None,
    encoding: options.Encoding = options.UTF8,
    out: options.JsonResult,
) -> None:
    """Satisfy 7/8 of a formula's clauses, or fewer in return for less leakage."""
    result = po.leakage.max_e3sat(po.File(formula, encoding=encoding), gamma=gamma, bits=bits)
    literals = [at if true else -at for at, true in enumerate(result.assignment.tolist(), 1)]
    _show("max-e3sat", result, literals, out)


def _show(command: str, result: "Leaky", lines: list[Any], out: options.JsonResult) -> None:
    """The answer alone goes to standard output, one item to a line."""
    if not out.json:
        if lines:
            say("\n".join(str(line).replace("\n", " ") for line in lines))
        note(f"Guaranteed ratio: {result.ratio:.6g}. {result.statement}")
    out.deliver(f"leakage {command}", result.to_dict())
