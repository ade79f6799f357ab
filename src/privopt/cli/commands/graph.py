"""`privopt graph`: releases about a graph with public vertices and private edges."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

import privopt as po
from privopt.cli.support import graph_options, options
from privopt.cli.support.destinations import check_output, check_release_output
from privopt.cli.support.graph_options import LIST_HELP, EdgeFormat, VertexOptions, vertex_list
from privopt.cli.support.output import (
    answer,
    guarantee_text,
    in_words,
    note,
    number,
    print_json,
    say,
    statement_facts,
)
from privopt.cli.support.spending import spending
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.privacy.release import Release


Result = TypeVar("Result", bound="Release")
Saved = Annotated[Path, Argument(help="A file written by `privopt graph release`.")]


def vertex_cover(
    *,
    edges: graph_options.EdgeList,
    public: VertexOptions,
    method: Annotated[
        str, Option(help="The algorithm: auto, greedy, degree, or gupta for a proven ratio.")
    ] = "auto",
    files: EdgeFormat,
    budget: options.BudgetOptions,
    output: options.ReleaseOutput = None,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on an order of the vertices. Each edge is covered by its earlier end."""
    file, given = files.graph(edges, public)
    with _spend(po.graph.vertex_cover, file, budget, output, method=method, **given) as result:
        if json:
            print_json({"output": output and str(output), **result.to_dict()})
        else:
            say("\n".join(map(str, result.order.tolist())))
            note(guarantee_text(result.statement))


def count(
    *,
    edges: graph_options.EdgeList,
    public: VertexOptions,
    max_degree: Annotated[
        int | None,
        Option(help="The most edges that a vertex counts for. By default it is chosen privately."),
    ] = None,
    files: EdgeFormat,
    budget: options.BudgetOptions,
    output: options.ReleaseOutput = None,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on the number of edges, protecting each vertex with all its edges."""
    file, given = files.graph(edges, public)
    with _spend(
        po.graph.edge_count, file, budget, output, max_degree=max_degree, **given
    ) as result:
        if json:
            found = {**result.estimate._asdict(), "max_degree": result.max_degree}
            found["capped"] = result.capped._asdict()
            print_json(
                {"output": output and str(output), **found, **statement_facts(result.statement)}
            )
        else:
            say(_count_in_words(result))
            say(guarantee_text(result.statement))


def release(
    *,
    edges: graph_options.EdgeList,
    output: Annotated[Path, options.output_option("Where to save the release.")],
    public: VertexOptions,
    weighted: Annotated[bool, Option("--weighted", help="A third column holds weights.")] = False,
    directed: Annotated[
        bool,
        Option(
            "--directed",
            help="Add up a pair's weights in the two directions. By default the larger counts.",
        ),
    ] = False,
    side: Annotated[
        list[str] | None,
        Option(
            help=f"The vertices on one side of a cut that you will ask for: {LIST_HELP}. "
            "May be repeated."
        ),
    ] = None,
    method: Annotated[
        str,
        Option(help="The algorithm: auto, pairs, flips, filter, blocks, weights or projection."),
    ] = "auto",
    files: EdgeFormat,
    decimal: options.Decimal = None,
    budget: options.BudgetOptions,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on a release that answers cuts and gives synthetic graphs."""
    file, given = files.graph(edges, public, decimal)
    given |= {"weighted": weighted, "directed": directed, "method": method}
    sides = [vertex_list(text, files.encoding, file.paths()) for text in side] if side else None
    with _spend(po.graph.cuts, file, budget, output, sides=sides, **given) as result:
        if json:
            found = {
                "output": str(output),
                "method": result.method,
                "n_vertices": result.n_vertices,
            }
            print_json(found | statement_facts(result.statement))
        else:
            say(f"Saved {output}: {result.n_vertices:,} vertices, by the method {result.method}.")
            say(guarantee_text(result.statement))


def cut(
    saved: Saved,
    side: Annotated[str, Argument(help=f"The vertices on one side: {LIST_HELP}.")],
    other: Annotated[
        str | None, Argument(help="The vertices on the other side. By default, all the rest.")
    ] = None,
    encoding: options.Encoding = options.UTF8,
    json: options.Json = False,
) -> None:
    """Estimate the weight of the edges between two sets of vertices. It costs no privacy."""
    result = po.load(saved, kind=po.graph.Cuts)
    estimate = result.cut(*(vertex_list(text, encoding) for text in (side, other) if text))
    facts = {**estimate._asdict(), "guarantee": result.statement.guarantee}
    answer(json, facts, f"Cut: {in_words(estimate)}.")


def synthesize(
    saved: Saved,
    output: Annotated[Path, options.output_option("A new CSV file for the edges.")],
    omit: Annotated[
        float,
        Option(
            help="For the method blocks, the share of edges to leave out. The worst cuts improve."
        ),
    ] = 0,
    signed: Annotated[
        bool,
        Option(
            "--signed",
            help="For the methods pairs and flips, write every pair with its unbiased weight.",
        ),
    ] = False,
    seed: Annotated[
        int, Option(help="Another seed draws another graph. It has no effect on privacy.")
    ] = 0,
    json: options.Json = False,
) -> None:
    """Write a synthetic graph from a release. It costs no privacy."""
    from privopt.data.public.export import csv_text
    from privopt.privacy.storage import write_atomically

    # An edge list of that name could be the only copy of the private graph.
    if output.exists() or output.suffix.lower() != ".csv":
        raise InputError(f"{output} must end in .csv and not exist yet. Choose another name.")
    check_output(output, [saved])
    result = po.load(saved, kind=po.graph.Cuts)
    edges, weights = result.synthetic(seed=seed, omit=omit, signed=signed)
    columns = {"source": edges[:, 0].tolist(), "target": edges[:, 1].tolist()}
    if result.weighted or (weights != 1).any():
        columns["weight"] = weights.tolist()
    write_atomically(output, csv_text([columns, *zip(*columns.values(), strict=True)]).encode())
    facts = {"output": str(output), "edges": len(edges), "guarantee": result.statement.guarantee}
    text = f"Saved {output}: {len(edges):,} synthetic edges.\n{guarantee_text(result.statement)}"
    answer(json, facts, text)


def _spend(
    call: Callable[..., Result],
    file: "po.File",
    budget: options.BudgetOptions,
    output: Path | None,
    **given: Any,
) -> AbstractContextManager[Result]:
    if output is not None:
        check_release_output(output, [*file.paths(), budget.ledger])
    make = partial(call, file, **given, **vars(budget))
    return spending("Reading the graph and measuring it", make, output)


def _count_in_words(count: "po.graph.EdgeCount") -> str:
    if count.complete:
        return f"Edges: {in_words(count.estimate)}."
    return (
        f"Edges: {number(count.estimate.low)} or more, with 95% confidence.\n"
        f"If no vertex has more than {count.max_degree:,} edges: {in_words(count.capped)}."
    )
