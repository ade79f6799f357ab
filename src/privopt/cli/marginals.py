"""`privopt marginals`: tables of counts, with error bars."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import privopt as po
from privopt.cli import options, schema_options
from privopt.cli.output import number, print_json, print_table, say
from privopt.cli.spending import is_csv, spending
from privopt.cli.statement import statement_facts
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.query.tables.result import Table

# Tables with more cells than this in all go only to a file.
MAX_PRINTED = 10_000
RAISED = "Negative counts were raised to 0, so when you add up cells, subtract their 'raised'."


def marginals(
    data: options.Data,
    schema: schema_options.SchemaFile,
    k: Annotated[int | None, Option("-k", help="Release every table of this many columns.")] = None,
    table: Annotated[
        list[str] | None,
        Option(help="The columns of one table, in place of -k. May be repeated.", metavar="A,B"),
    ] = None,
    output: schema_options.Outputs = None,
    columns: schema_options.Columns = None,
    person: options.Person = None,
    one_row_per_person: options.OneRow = False,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    rho: options.Rho = None,
    ledger: options.Ledger = None,
    share: options.Share = None,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on tables of counts that agree with each other, with error bars."""
    from privopt.query.tables.result import check_csv_size
    from privopt.query.tables.workload import workload_of

    if (k is None) == (not table):
        raise InputError("Give either -k, for every table of k columns, or --table for each table.")
    domain = schema_options.schema_of(schema, columns)
    sets = [options.columns_of(names) or [] for names in table] if table else None
    workload, outputs = workload_of(domain, sets, k), output or []
    identifier = options.person_of(person, one_row_per_person)
    source = options.table_of(data, encoding, sheet, decimal)
    schema_options.check_outputs(outputs, [*source.paths(), schema, ledger])
    if any(map(is_csv, outputs)):
        check_csv_size(workload.schema, workload.sets)
    if not outputs and sum(map(workload.cells, workload.weights)) > MAX_PRINTED:
        raise InputError(
            f"These tables have over {MAX_PRINTED:,} cells, too many to print. "
            "Add -o with a .csv or .release file."
        )
    make = partial(
        po.query.marginals,
        source,
        domain,
        workload.sets,
        person=identifier,
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        ledger=ledger,
        share=share,
    )
    with spending("Reading the data and counting it", make, *outputs) as release:
        schema_options.write_tables(outputs, release.to_csv)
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
        schema_options.say_outcome(release, outputs, summary)


def _print(table: "Table") -> None:
    rows, width = [], len(table.columns)
    for row, raised in zip(table.rows(), table.raised.flat, strict=True):
        labels = ("(blank)" if label is None else str(label) for label in row[:width])
        rows.append([*labels, *(f"{figure:z,.1f}" for figure in (*row[width:], raised))])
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
