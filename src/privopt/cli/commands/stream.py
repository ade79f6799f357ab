"""`privopt stream`: add rows a period at a time, under one budget."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import privopt as po
from privopt.cli.commands.coreset import save_pooled
from privopt.cli.support import options
from privopt.cli.support.destinations import check_release_output
from privopt.cli.support.domain_options import DomainOptions
from privopt.cli.support.output import answer, print_json, say
from privopt.cli.support.progress import working
from privopt.errors import InputError

StreamPath = Annotated[Path, Argument(help="The stream's file. Keep it secret.")]


def create(
    *,
    path: StreamPath,
    columns: options.Columns = None,
    identity: options.Identity,
    bounds: DomainOptions,
    budget: options.BudgetOptions,
    periods_per_person: Annotated[
        int, Option(help="Count a person in their first N periods. The budget is divided by N.")
    ] = 1,
    per_period: Annotated[
        bool,
        Option(
            "--per-period",
            help="Count everybody in every period, and spend the whole budget on each.",
        ),
    ] = False,
    recent: Annotated[
        int, Option(help="Keep the last N periods separately, for `stream coreset --last`.")
    ] = 12,
    count_share: Annotated[
        float | None,
        Option(help="The part of the budget to set aside for `stream counts`, such as 0.1."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Start a stream, and spend the budget for all its periods. It never replaces a file."""
    names = options.columns_of(columns)
    stream = po.Stream.create(
        path,
        domain=bounds.domain(names),
        columns=names,
        **identity.keywords(),
        **vars(budget),
        periods_per_person=periods_per_person,
        per_period=per_period,
        recent=recent,
        count_share=count_share,
    )
    show(stream.path, json)


def add(
    *,
    path: StreamPath,
    period: Annotated[
        str, Option(help="The period's label, such as 2027-01. It must be later than the last one.")
    ],
    data: Annotated[list[str] | None, Argument(help="All of the period's files.")] = None,
    empty: Annotated[bool, Option("--empty", help="Add a period that has no rows.")] = False,
    identifiers: options.IdentifierOptions,
    files: options.TableFormat,
    json: options.Json = False,
) -> None:
    """Add one period's rows. Each period can be added once."""
    if bool(data) == empty:
        raise InputError("Give either the period's files, or --empty.")
    stream = po.Stream(path)
    with working("Reading the data and measuring it"):
        stream.add(files.table(*data) if data else [], period=period, **vars(identifiers))
    show(path, json)


def coreset(
    path: StreamPath,
    output: options.CoresetOutput,
    last: Annotated[
        int | None, Option(help="Only the last N periods. `stream show` lists the choices.")
    ] = None,
    newcomers: Annotated[
        bool,
        Option(
            "--newcomers", help="With --last, take only the people who were new in those periods."
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Save a coreset of the periods so far, at no further privacy cost."""
    check_release_output(output, [path], coreset=True, free=True)
    release = po.Stream(path).coreset(last, newcomers=newcomers)
    save_pooled(release, output, release.statement.public[-1], json)


def counts(path: StreamPath, json: options.Json = False) -> None:
    """Show how many people were seen up to each period. The stream needs --count-share."""
    stream = po.Stream(path)
    totals, guarantee = stream.running_counts(), stream.status().statement.guarantee
    if json:
        rows = [{"period": label, **total._asdict()} for label, total in totals.items()]
        print_json({"counts": rows, "guarantee": guarantee})
        return
    for label, (value, low, high) in totals.items():
        say(f"{label}: {value:z,.0f} people so far (95% interval {low:z,.0f} to {high:z,.0f})")
    say(f"Guarantee: {guarantee}.")


def show(path: StreamPath, json: options.Json = False) -> None:
    """Show how many periods the stream has, and what it protects. It changes nothing."""
    stream = po.Stream(path)
    status = stream.status()
    answer(json, {"path": str(stream.path), **status.to_dict()}, f"Stream {stream.path}\n{status}")
