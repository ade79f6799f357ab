"""`privopt stream`: add rows a period at a time, under one budget."""

from pathlib import Path
from typing import Annotated

import typer

import privopt as po
from privopt.cli import options
from privopt.cli.destinations import check_release_output
from privopt.cli.merge import Output, save
from privopt.cli.output import print_json, say
from privopt.errors import InputError

app = typer.Typer(help="Add rows a period at a time, under one budget.", no_args_is_help=True)

StreamPath = Annotated[Path, typer.Argument(help="The stream's file, which is secret.")]


@app.command()
def create(
    path: StreamPath,
    columns: options.Columns = None,
    person: options.Person = None,
    one_row_per_person: options.OneRow = False,
    region: options.Region = None,
    box: options.Box = None,
    ball: options.Ball = None,
    dimensions: options.Dimensions = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    rho: options.Rho = None,
    ledger: options.Ledger = None,
    share: options.Share = None,
    periods_per_person: Annotated[
        int, typer.Option(help="A person counts in their first N periods, which share the budget.")
    ] = 1,
    per_period: Annotated[
        bool, typer.Option("--per-period", help="Protect people only within each period.")
    ] = False,
    recent: Annotated[int, typer.Option(help="Keep every window of up to N periods.")] = 12,
    count_share: Annotated[
        float | None, typer.Option(help="The part of the budget for running counts, such as 0.1.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Start a stream, and spend the budget for all its periods. It never replaces a file."""
    names = options.columns_of(columns)
    stream = po.Stream.create(
        path,
        domain=options.domain_of(region, box, ball, names, dimensions),
        columns=names,
        person=options.person_of(person, one_row_per_person),
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        ledger=ledger,
        share=share,
        periods_per_person=periods_per_person,
        per_period=per_period,
        recent=recent,
        count_share=count_share,
    )
    show(stream.path, json)


@app.command()
def add(
    path: StreamPath,
    period: Annotated[str, typer.Option(help="A later label than the last, such as 2027-01.")],
    data: Annotated[list[str] | None, typer.Argument(help="All of the period's files.")] = None,
    empty: Annotated[bool, typer.Option("--empty", help="The period has no rows.")] = False,
    encoding: options.Encoding = options.UTF8,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Add one period's rows. Each period can be added once."""
    from privopt.cli.progress import working

    if bool(data) == empty:
        raise InputError("Give either the period's files, or --empty.")
    stream = po.Stream(path)
    with working("Reading the data and measuring it"):
        stream.add(options.table_of(data, encoding, sheet, decimal) if data else [], period=period)
    show(path, json)


@app.command()
def coreset(
    path: StreamPath,
    output: Output,
    last: Annotated[
        int | None, typer.Option(help="Only the last N periods. `stream show` lists the choices.")
    ] = None,
    newcomers: Annotated[
        bool, typer.Option("--newcomers", help="Only people who were new in those periods.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Save a coreset of the periods so far, at no further privacy cost."""
    check_release_output(output, [path], coreset=True, free=True)
    release = po.Stream(path).coreset(last, newcomers=newcomers)
    save(release, output, release.statement.public[-1], json)


@app.command()
def counts(path: StreamPath, json: options.Json = False) -> None:
    """List the people seen up to the end of each period, at no further privacy cost."""
    stream = po.Stream(path)
    totals, guarantee = stream.running_counts(), stream.status().statement.guarantee
    if json:
        rows = [{"period": label, **total._asdict()} for label, total in totals.items()]
        print_json({"counts": rows, "guarantee": guarantee})
        return
    for label, (value, low, high) in totals.items():
        say(f"{label}: {value:z,.0f} people so far (95% interval {low:z,.0f} to {high:z,.0f})")
    say(f"Guarantee: {guarantee}.")


@app.command()
def show(path: StreamPath, json: options.Json = False) -> None:
    """Say how far the stream has come, and what it protects. Changes nothing."""
    stream = po.Stream(path)
    if json:
        print_json({"path": str(stream.path), **stream.status().to_dict()})
    else:
        say(f"Stream {stream.path}\n{stream.status()}")
