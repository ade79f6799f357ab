"""`privopt release`: spend budget on a coreset."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.destinations import check_release_output
from privopt.cli.output import print_json, say
from privopt.cli.spending import spending
from privopt.cli.statement import facts, headline


def release(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", help="Where to save the coreset.")],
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
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    rho: options.Rho = None,
    ledger: options.Ledger = None,
    share: options.Share = None,
    method: Annotated[
        str, Option(help="tree, voronoi, rings or lsh; auto goes by dimension.")
    ] = "auto",
    json: options.Json = False,
) -> None:
    """Spend privacy budget on a coreset, which then answers any number of questions."""
    names = options.columns_of(columns)
    domain = options.domain_of(region, box, ball, names, dimensions)
    identifier = options.person_of(person, one_row_per_person)
    table = options.table_of(data, encoding, sheet, decimal)
    check_release_output(output, [*table.paths(), ledger], coreset=True)
    make = partial(
        po.coreset,
        table,
        columns=names,
        person=identifier,
        domain=domain,
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        ledger=ledger,
        share=share,
        method=method,
    )
    with spending("Reading the data and measuring it", make, output) as coreset:
        if json:
            print_json({"output": str(output), **facts(coreset)})
        else:
            say(f"Saved {output}: {headline(coreset)}")
            if region is not None:  # Bounds in another order may still make a region, a vast one.
                say(f"Covers {domain!r}.")
