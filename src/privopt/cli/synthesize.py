"""`privopt synthesize`: a table of made-up rows that resemble the real ones."""

from functools import partial
from typing import Annotated

from typer import Option

import privopt as po
from privopt.cli import options, schema_options
from privopt.cli.output import print_json
from privopt.cli.spending import is_csv, spending
from privopt.cli.statement import statement_facts
from privopt.errors import InputError


def synthesize(
    data: options.Data,
    schema: schema_options.SchemaFile,
    output: schema_options.Outputs = None,
    rows: Annotated[
        int | None, Option(help="How many to write; by default, the noisy number of people.")
    ] = None,
    method: Annotated[
        str, Option(help="tree is quick, adaptive more faithful; auto is adaptive to 100 columns.")
    ] = "auto",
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
    """Spend privacy budget on a synthetic table that resembles the real one."""
    from privopt.query.synthesis.result import check_rows, most_rows

    if not output:
        raise InputError("Add -o with a .csv file for the rows, or a .release for their model.")
    domain = schema_options.schema_of(schema, columns)
    if rows is not None:
        check_rows(domain, rows)
    identifier = options.person_of(person, one_row_per_person)
    source = options.table_of(data, encoding, sheet, decimal)
    schema_options.check_outputs(output, [*source.paths(), schema, ledger])
    make = partial(
        po.query.synthesize,
        source,
        domain,
        method=method,
        person=identifier,
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        ledger=ledger,
        share=share,
    )
    with spending("Reading the data and modelling it", make, *output) as release:
        count = rows or min(round(release.people), most_rows(domain))
        schema_options.write_tables(output, lambda path: release.to_csv(path, count))
        written = count if any(map(is_csv, output)) else 0
        if json:
            facts = {"rows": written, "people": release.people, "method": release.method}
            print_json(
                {"outputs": [*map(str, output)], **facts, **statement_facts(release.statement)}
            )
        else:
            model = f"the {release.method} model of about {release.people:,.0f} people."
            schema_options.say_outcome(
                release, output, f"{written:,} rows from {model}" if written else model
            )
