"""Checking where a summary or clusters are to go, and printing and writing them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.destinations import (
    Inputs,
    check_output,
    check_release_output,
    check_table_output,
)
from privopt.cli.support.output import print_json, say, statement_facts
from privopt.cli.support.progress import working
from privopt.cli.support.spending import is_csv, is_page, spending

Outputs = Annotated[
    list[Path] | None,
    options.output_option("Write a .csv table, an .html page or a .release file. May be repeated."),
]
Title = Annotated[str | None, Option(help="The title of the .html page.")]
# The columns by which a saved table is known: that of a summary, and that of centres.
FIGURES, SIZES = ("figure", "label", "value", "low", "high"), ("people", "low", "high")


def check_outputs(
    outputs: Sequence[Path], inputs: Inputs, title: str | None, centers: bool = False
) -> None:
    from privopt.report.groups import check_profiles_page

    options.refuse_alone("-o with an .html page", any(map(is_page, outputs)), title=title)
    for path in outputs:
        if is_csv(path):
            check_table_output(path, inputs, SIZES if centers else FIGURES)
        elif is_page(path):
            check_output(path, inputs)
            check_profiles_page(path)
        else:
            check_release_output(path, inputs)


def deliver(
    task: str, make: Callable[[], Any], outputs: Sequence[Path], title: str | None, json: bool
) -> None:
    with spending(task, make, *outputs) as summary:
        show(summary, outputs, title, json)


def show(
    summary: "po.TableSummary", outputs: Sequence[Path], title: str | None, json: bool
) -> None:
    with working("Writing the results"):
        for path in outputs:
            if is_csv(path):
                summary.to_csv(path)
            elif is_page(path):
                summary.report(path, title=title)
        costs = summary.costs() if isinstance(summary, po.Clusters) else {}
    if json:
        rows = [{key: _plain(value) for key, value in row.items()} for row in summary.to_rows()]
        facts = {"outputs": [*map(str, outputs)], "figures": rows}
        if isinstance(summary, po.Clusters):
            centers = [[*map(_plain, center)] for center in summary.centers.tolist()]
            facts |= {"columns": summary.schema.names, "centers": centers, "costs": costs}
        if isinstance(summary, po.Centers):
            facts |= {"centers": summary.centers.tolist(), "keywords": summary.keywords}
        print_json(facts | statement_facts(summary.statement))
        return
    say(str(summary))
    if costs:
        left = ", ".join(f"{k}: {part:.0%}" for k, part in costs.items())
        say(f"Roughly, the part of the cost that other k would leave: {left}")
    if outputs:
        say(f"Saved {' and '.join(map(str, outputs))}.")


def _plain(value: Any) -> Any:
    """A date as its text."""
    return value if isinstance(value, str | int | float | None) else str(value)
