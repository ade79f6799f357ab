"""`privopt place`: where k sites should go."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.output import check_output, print_json, say
from privopt.cli.plans import describe, print_plan, print_sweep, save_plan
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.data.sites import Sites


def place(
    release: options.Release,
    k: Annotated[str, Option("-k", help="The number of new sites, or a range such as 4..12.")],
    objective: options.Objective = options.ObjectiveName.MEDIAN,
    radius: options.Radius = None,
    quantile: options.Quantile = None,
    existing: Annotated[str | None, Option(help="A list of sites that stay as they are.")] = None,
    candidates: Annotated[str | None, Option(help="A list of sites to choose from.")] = None,
    capacity: Annotated[
        float | None, Option(help="The most people at a site, where its list gives no capacity.")
    ] = None,
    travel: Annotated[
        str | None, Option(help="Your own costs from `privopt points` to the listed sites.")
    ] = None,
    exact: Annotated[
        bool | None, Option(help="Prove the best choice of candidates. By default, if quick.")
    ] = None,
    time_limit: Annotated[float, Option(help="Seconds allowed for that proof.")] = 60,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="For the search. It has no effect on privacy.")
    ] = 0,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", help="Save the sites as .csv or .geojson. May be repeated."),
    ] = None,
    encoding: options.Encoding = options.UTF8,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Place sites where people are. Like every question to a release, it costs no privacy."""
    from privopt.cli.progress import working
    from privopt.data.export import check_format

    counts = _counts(k)
    if output and len(counts) > 1:
        raise InputError("--output saves one plan. Give -k a single number.")
    with working("Placing sites"):
        coreset = po.load(release)
        files = [options.table_of([x], encoding, None, None) for x in (existing, candidates) if x]
        costs = options.table_of([travel], encoding, None, decimal) if travel else None
        inputs = [path for file in [*files, costs] if file for path in file.paths()]
        for path in output or ():
            check_format(path, coreset.domain)
            check_output(path, [release, *inputs])
        fixed = None if existing is None else options.sites_of(existing, coreset, encoding, decimal)
        choices = (
            None if candidates is None else options.sites_of(candidates, coreset, encoding, decimal)
        )
        settings: dict[str, Any] = {
            "radius": radius,
            "quantile": quantile,
            "existing": fixed,
            "candidates": choices,
            "capacity": _capacities(choices, capacity),
            "existing_capacity": fixed and _capacities(fixed, capacity),
            "exact": exact,
            "time_limit": time_limit,
            "seed": seed,
        }
        if costs:
            from privopt.data.travel import read_travel

            if choices is None:
                raise InputError("--travel needs --candidates: the sites that the costs lead to.")
            names = choices.names + (fixed.names if fixed else ())
            settings["travel"] = read_travel(costs, len(coreset.weights), names)
        if len(counts) == 1:
            plans = [coreset.solve(counts[0], objective.value, **settings)]
        else:
            plans = coreset.sweep(counts, objective.value, **settings)
    named = [describe(plan, choices, fixed) for plan in plans]
    for path in output or ():
        save_plan(path, coreset, plans[0], named[0])
    if json:
        results = [p.to_dict() | {"names": n["name"]} for p, n in zip(plans, named, strict=True)]
        print_json(results[0] if k.strip().isdecimal() else {"plans": results})
    elif len(plans) > 1:
        print_sweep(plans)
    else:
        print_plan(coreset, plans[0], named[0])
        for path in output or ():
            say(f"Saved {path}.")


def _counts(text: str) -> range:
    found = re.fullmatch(r"(\d{1,9})(?:(?:\.\.|-)(\d{1,9}))?", text.strip())
    if not found or not (counts := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise InputError("-k takes a whole number, or a rising range such as 4..12.")
    return counts


def _capacities(sites: "Sites | None", default: float | None) -> Any:
    if sites is None or sites.capacity is None:
        return default
    return [default if default is not None and math.isinf(c) else c for c in sites.capacity]
