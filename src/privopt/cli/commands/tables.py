"""Releases from a labelled table: `marginals` for counts, and `synthesize` for made-up rows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.destinations import (
    OTHER_FORMATS,
    Inputs,
    check_output,
    check_release_output,
    has_content,
)
from privopt.cli.support.output import (
    guarantee_text,
    number,
    print_json,
    print_table,
    say,
    statement_facts,
)
from privopt.cli.support.progress import working
from privopt.cli.support.spending import is_csv, spending
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.privacy.release import Release
    from privopt.query.tables.table import Table

# Tables with more cells than this in all go only to a file.
MAX_PRINTED = 10_000
RAISED = "Negative counts were raised to 0, so when you add up cells, subtract their 'raised'."

SchemaFile = Annotated[Path, options.SCHEMA]
Outputs = Annotated[
    list[Path] | None,
    options.output_option(
        "A .csv file to write, or a .release file to save. May be repeated. "
        "An existing CSV file is never replaced, since it could be the real data."
    ),
]


def marginals(
    *,
    data: options.Data,
    schema: SchemaFile,
    k: Annotated[int | None, Option("-k", help="Release every table of this many columns.")] = None,
    table: Annotated[
        list[str] | None,
        Option(help="The columns of one table, in place of -k. May be repeated.", metavar="A,B"),
    ] = None,
    output: Outputs = None,
    columns: options.SchemaColumns = None,
    identity: options.Identity,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on tables of counts that agree with each other, with error bars.

    Choose the tables with -k or --table. Without -o they are printed, up to 10,000 cells.
    """
    from privopt.query.tables.result import check_csv_size
    from privopt.query.tables.workload import workload_of

    if (k is None) == (not table):
        raise InputError("Give either -k, for every table of k columns, or --table for each table.")
    domain = options.schema_of(schema, columns)
    sets = [options.columns_of(names) or [] for names in table] if table else None
    workload, outputs = workload_of(domain, sets, k), output or []
    owners = identity.keywords()
    source = files.table(*data)
    _check_outputs(outputs, [*source.paths(), schema, budget.ledger])
    if any(map(is_csv, outputs)):
        check_csv_size(workload.schema, workload.sets)
    if not outputs and sum(map(workload.cells, workload.weights)) > MAX_PRINTED:
        raise InputError(
            f"These tables have over {MAX_PRINTED:,} cells, too many to print. "
            "Add -o with a .csv or .release file."
        )
    make = partial(po.query.marginals, source, domain, workload.sets, **owners, **vars(budget))
    with spending("Reading the data and counting it", make, *outputs) as release:
        _write_tables(outputs, release.to_csv)
        tables = [] if outputs else [release.table(*names) for names in release.sets]
        if json:
            facts = {"people": release.total._asdict(), "rmse": release.rmse}
            result = (
                {"outputs": [*map(str, outputs)]} if outputs else {"tables": [*map(_plain, tables)]}
            )
            print_json({**result, **facts, **statement_facts(release.statement)})
            return
        for each in tables:
            _print(each)
        count = len(release.sets)
        summary = (
            f"{count:,} table{'s' * (count > 1)} of about {release.total.value:,.0f} people. "
            f"A typical cell is off by {number(release.rmse)}."
        )
        shown = not outputs or any(map(is_csv, outputs))
        if shown and any(release.table(*names).raised.any() for names in release.sets):
            summary += f" {RAISED}"
        _say_outcome(release, outputs, summary)


def _print(table: "Table") -> None:
    from privopt.data.public.display import label_text

    rows, figures = [], [*table.estimates, table.raised]
    for cell in product(*table.shown()):
        labels = (label_text(own[at]) for own, at in zip(table.labels, cell, strict=True))
        rows.append([*labels, *(f"{figure[cell]:z,.1f}" for figure in figures)])
    print_table([*table.columns, "people", "95% low", "95% high", "raised"], rows)
    say()


def _plain(table: "Table") -> dict[str, Any]:
    counts, low, high = table.estimates.tolist()
    return {
        "columns": table.columns,
        "labels": [*map(list, table.labels)],
        "counts": counts,
        "low": low,
        "high": high,
        "raised": table.raised.tolist(),
        "deviation": table.deviation,
        "margin": table.margin,
    }


def synthesize(
    *,
    data: options.Data,
    schema: SchemaFile,
    output: Outputs = None,
    rows: Annotated[
        int | None, Option(help="How many rows to write. By default, the noisy number of people.")
    ] = None,
    method: Annotated[
        str,
        Option(
            help="tree is quick, and adaptive is usually more accurate. "
            "auto is adaptive for up to 100 columns, and tree for more."
        ),
    ] = "auto",
    columns: options.SchemaColumns = None,
    identity: options.Identity,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on a synthetic table that resembles the real one.

    Give -o a .csv file for the made-up rows, or a .release file for the model that draws them.
    """
    from privopt.query.synthesis.result import check_rows, most_rows

    if not output:
        raise InputError("Add -o with a .csv file for the rows, or a .release for their model.")
    domain = options.schema_of(schema, columns)
    if rows is not None:
        check_rows(domain, rows)
    owners = identity.keywords()
    source = files.table(*data)
    _check_outputs(output, [*source.paths(), schema, budget.ledger])
    make = partial(
        po.query.synthesize,
        source,
        domain,
        method=options.unchecked(method),
        **owners,
        **vars(budget),
    )
    with spending("Reading the data and modelling it", make, *output) as release:
        count = rows or min(round(release.people), most_rows(domain))
        _write_tables(output, lambda path: release.to_csv(path, count))
        written = count if any(map(is_csv, output)) else 0
        if json:
            facts = {"rows": written, "people": release.people, "method": release.method}
            print_json(
                {"outputs": [*map(str, output)], **facts, **statement_facts(release.statement)}
            )
        else:
            model = f"the {release.method} model of about {release.people:,.0f} people."
            _say_outcome(release, output, f"{written:,} rows from {model}" if written else model)


def _check_outputs(outputs: Sequence[Path], inputs: Inputs) -> None:
    """No table is replaced: nothing tells a synthetic one from the only copy of the real one."""
    for path in outputs:
        if not is_csv(path) and path.suffix.lower() in OTHER_FORMATS:
            raise InputError(f"Cannot write {path}. Name a .csv file, or a .release.")
        if not is_csv(path):
            check_release_output(path, inputs)
            continue
        check_output(path, inputs)
        if has_content(path):
            raise InputError(f"{path} exists. Remove it, or choose another name.")


def _write_tables(outputs: Sequence[Path], write_csv: Callable[[Path], None]) -> None:
    with working("Writing the table"):
        for path in filter(is_csv, outputs):
            write_csv(path)


def _say_outcome(release: "Release", outputs: Sequence[Path], summary: str) -> None:
    say(f"Saved {' and '.join(map(str, outputs))}: {summary}" if outputs else summary)
    say(guarantee_text(release.statement))
