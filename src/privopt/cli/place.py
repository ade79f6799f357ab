"""`privopt place`: where k sites should go."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.destinations import check_sites_output
from privopt.cli.output import print_json, say
from privopt.cli.plans import DETAILS, print_plan, print_sweep, save_plan
from privopt.errors import InputError


def place(
    release: options.Release,
    k: Annotated[
        str,
        Option(
            "-k", "--k", metavar="K", help="The number of new sites, or several: 4..12 or 4,8,16."
        ),
    ],
    objective: options.Objective = options.ObjectiveName.MEDIAN,
    radius: options.Radius = None,
    quantile: options.Quantile = None,
    existing: Annotated[
        str | None, Option(metavar="FILE", help="A list of sites that stay as they are.")
    ] = None,
    candidates: Annotated[
        str | None, Option(metavar="FILE", help="A list of sites to choose from.")
    ] = None,
    capacity: Annotated[
        float | None, Option(help="The most people at a site, where its list gives no capacity.")
    ] = None,
    ignore_capacities: Annotated[
        bool, Option("--ignore-capacities", help="Set aside the lists' capacity columns.")
    ] = False,
    travel: Annotated[
        str | None,
        Option(metavar="FILE", help="Your own costs from `privopt points` to the listed sites."),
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
        Option("--output", "-o", metavar="FILE", help="Save as .csv or .geojson. May be repeated."),
    ] = None,
    encoding: options.Encoding = options.UTF8,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Place sites where people are. Like every question to a release, it costs no privacy."""
    from privopt.cli.progress import working

    counts = _counts(k)
    if output and len(counts) > 1:
        raise InputError("--output saves one plan. Give -k a single number.")
    if travel is not None and candidates is None:
        raise InputError("--travel needs --candidates: the sites that the costs lead to.")
    with working("Placing sites"):
        coreset = options.coreset_of(release)
        files = [po.File(pattern) for pattern in (existing, candidates, travel) if pattern]
        inputs = [release, *(path for file in files for path in file.paths())]
        for path in output or ():
            check_sites_output(path, inputs, coreset.domain, DETAILS)

        def read(path: str) -> "po.Sites":
            sites = options.sites_of(path, coreset, encoding, decimal)
            return replace(sites, capacity=None) if ignore_capacities else sites

        choices, fixed = (None if path is None else read(path) for path in (candidates, existing))
        costs = None
        if travel is not None:
            names = [name for sites in (choices, fixed) if sites for name in sites.names]
            table = options.table_of([travel], encoding, None, decimal)
            costs = po.read_travel(table, len(coreset.weights), names)
        plans = coreset.sweep(
            counts,
            objective.value,
            radius=radius,
            quantile=quantile,
            existing=fixed,
            candidates=choices,
            capacity=capacity,
            travel=costs,
            exact=exact,
            time_limit=time_limit,
            seed=seed,
        )
    for path in output or ():
        save_plan(path, coreset, plans[0])
    if json:
        results = [plan.to_dict() for plan in plans]
        print_json(results[0] if k.strip().isdecimal() else {"plans": results})
    elif len(plans) > 1:
        print_sweep(plans)
    else:
        print_plan(coreset, plans[0])
        for path in output or ():
            say(f"Saved {path}.")


def _counts(text: str) -> Sequence[int]:
    if re.fullmatch(r"\d{1,9}(, *[1-9]\d{0,8})*", text.strip()):
        return [int(count) for count in text.split(",")]
    found = re.fullmatch(r"(\d{1,9})(?:\.\.|-)(\d{1,9})", text.strip())
    if not found or not (counts := range(int(found[1]), int(found[2]) + 1)):
        raise InputError(
            "-k takes a whole number, a rising range such as 4..12, or a list such as 4,8,16."
        )
    return counts
