"""`privopt check`: exact diagnostics for the data holder."""

from dataclasses import asdict

import privopt as po
from privopt.cli import options
from privopt.cli.output import print_json, say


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
    json: options.Json = False,
) -> None:
    """Show exactly how a release would read the data. NOT private: for the data holder alone."""
    from privopt.cli.progress import working

    names = options.columns_of(columns)
    with working("Reading the data"):
        diagnosis = po.check(
            options.table_of(data, encoding, sheet, decimal),
            columns=names,
            person=options.person_of(person, one_row_per_person),
            domain=options.domain_of(region, box, ball, names, dimensions),
        )
    if json:
        print_json({"private": False, **asdict(diagnosis)})
    else:
        say(str(diagnosis))
    if not diagnosis.ready:
        raise SystemExit(1)
