"""`privopt check`: exact diagnostics for the data holder."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import privopt as po
from privopt.cli import options, schema_options
from privopt.cli.output import print_json, say
from privopt.errors import InputError


def check(
    data: options.Data,
    columns: options.Columns = None,
    person: options.Person = None,
    one_row_per_person: options.OneRow = False,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    region: options.Region = None,
    box: options.Box = None,
    ball: options.Ball = None,
    dimensions: options.Dimensions = None,
    schema: Annotated[Path | None, schema_options.SCHEMA] = None,
    json: options.Json = False,
) -> None:
    """Show exactly how a release would read the data. NOT private: for the data holder alone."""
    from privopt.cli.progress import working

    names = options.columns_of(columns)
    if [region, box, ball, schema].count(None) != 3:
        raise InputError("Give one of --region, --box, --ball and --schema, as for the release.")
    with working("Reading the data"):
        diagnosis = po.check(
            options.table_of(data, encoding, sheet, decimal),
            columns=names,
            person=options.person_of(person, one_row_per_person),
            domain=None if schema else options.domain_of(region, box, ball, names, dimensions),
            schema=schema,
        )
    if json:
        print_json({"private": False, **asdict(diagnosis)})
    else:
        say(str(diagnosis))
    if not diagnosis.ready:
        raise SystemExit(1)
