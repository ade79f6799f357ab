"""`privopt leakage`: approximations that leak few bits. They take no budget."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import privopt as po
from privopt.cli import graph_options, options
from privopt.cli.json_files import JsonOutput, check_json_output, deliver
from privopt.cli.output import note, say

if TYPE_CHECKING:
    from privopt.leakage.result import Leaky

app = typer.Typer(
    help="Approximate while leaking few bits. Not differential privacy.", no_args_is_help=True
)

Bits = Annotated[int | None, Option(help="The most bits that may leak.")]


class Form(StrEnum):
    INDICES = "indices"
    COORDINATES = "coordinates"


@app.command()
def vertex_cover(
    edges: graph_options.EdgeList,
    bits: Bits = None,
    ratio: Annotated[float | None, Option(help="The approximation ratio to reach.")] = None,
    n_vertices: graph_options.NVertices = None,
    vertices: graph_options.VertexList = None,
    columns: graph_options.EdgeColumns = None,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    output: JsonOutput = None,
    json: options.Json = False,
) -> None:
    """A vertex cover whose ratio times its leaked bits is twice the number of vertices."""
    check_json_output(output)
    file, graph = graph_options.graph_of(edges, n_vertices, vertices, columns, encoding, sheet)
    result = po.leakage.vertex_cover(file, bits=bits, ratio=ratio, **graph)
    _show("vertex-cover", result, result.cover.tolist(), output, json)


@app.command()
def matching_cover(
    edges: graph_options.EdgeList,
    n_vertices: graph_options.NVertices = None,
    vertices: graph_options.VertexList = None,
    columns: graph_options.EdgeColumns = None,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    output: JsonOutput = None,
    json: options.Json = False,
) -> None:
    """A vertex cover within twice the minimum, which reveals one matching."""
    check_json_output(output)
    file, graph = graph_options.graph_of(edges, n_vertices, vertices, columns, encoding, sheet)
    result = po.leakage.matching_cover(file, **graph)
    _show("matching-cover", result, result.cover.tolist(), output, json)


@app.command()
def cover_size(
    edges: graph_options.EdgeList,
    n_vertices: graph_options.NVertices = None,
    vertices: graph_options.VertexList = None,
    columns: graph_options.EdgeColumns = None,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    output: JsonOutput = None,
    json: options.Json = False,
) -> None:
    """The size of a minimum vertex cover within a factor of 4, leaking one bit beyond it."""
    check_json_output(output)
    file, graph = graph_options.graph_of(edges, n_vertices, vertices, columns, encoding, sheet)
    result = po.leakage.cover_size(file, **graph)
    _show("cover-size", result, [result.size], output, json)


@app.command()
def k_center(
    data: options.Data,
    k: Annotated[int, Option("-k", help="The number of centres.")],
    columns: Annotated[str, Option(help="The coordinate columns.", metavar="A,B")],
    form: Annotated[Form, Option("--as", help="Indices count the points from 0.")] = Form.INDICES,
    metric: Annotated[str, Option(help="euclidean, cityblock or chebyshev.")] = "euclidean",
    bits: Bits = None,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    output: JsonOutput = None,
    json: options.Json = False,
) -> None:
    """Centres within twice the least radius. They are real points, so nobody is protected."""
    check_json_output(output)
    table = options.table_of(data, encoding, sheet, decimal)
    settings: dict[str, Any] = {"output": form.value, "metric": metric, "bits": bits}
    result = po.leakage.k_center(table, k, columns=options.columns_of(columns), **settings)
    rows = result.centers.reshape(len(result.centers), -1).tolist()
    _show("k-center", result, [",".join(map(str, row)) for row in rows], output, json)


@app.command()
def max_e3sat(
    formula: Annotated[str, Argument(help="A DIMACS CNF file, with three variables to a clause.")],
    gamma: Annotated[float | None, Option(help="Satisfy 7/8 - gamma of the clauses.")] = None,
    bits: Bits = None,
    encoding: options.Encoding = options.UTF8,
    output: JsonOutput = None,
    json: options.Json = False,
) -> None:
    """An assignment that satisfies 7/8 of the clauses, or fewer for less leakage."""
    check_json_output(output)
    result = po.leakage.max_e3sat(po.File(formula, encoding=encoding), gamma=gamma, bits=bits)
    literals = [at if true else -at for at, true in enumerate(result.assignment.tolist(), 1)]
    _show("max-e3sat", result, literals, output, json)


def _show(command: str, result: "Leaky", lines: list[Any], output: Path | None, json: bool) -> None:
    """The answer alone goes to standard output, one item to a line."""
    if not json:
        if lines:
            say("\n".join(str(line).replace("\n", " ") for line in lines))
        note(f"Guaranteed ratio: {result.ratio:.6g}. {result.statement}")
    deliver(f"leakage {command}", result.to_dict(), output, json)
