"""Questions to a coreset about sites: `place`, `cost`, `compare`, `coverage` and `report`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.destinations import check_output, check_sites_output
from privopt.cli.support.output import answer, in_words, print_json, say
from privopt.cli.support.plans import DETAILS, print_plan, print_sweep, save_plan
from privopt.cli.support.progress import working
from privopt.errors import InputError


def place(
    *,
    release: options.Release,
    k: Annotated[
        str,
        Option(
            "-k", "--k", metavar="K", help="The number of new sites, or several: 4..12 or 4,8,16."
        ),
    ],
    goal: options.ObjectiveOptions,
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
    travel_origin: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column of --travel with the points' numbers."),
    ] = None,
    travel_site: Annotated[
        str | None, Option(metavar="COLUMN", help="Its column with the sites' names.")
    ] = None,
    travel_cost: Annotated[
        str | None, Option(metavar="COLUMN", help="Its column with the costs.")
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
        options.output_option("Save as .csv or .geojson. May be repeated.", metavar="FILE"),
    ] = None,
    files: options.ListFormat,
    json: options.Json = False,
) -> None:
    """Place sites where people are. Like every question to a release, it costs no privacy."""
    counts = _counts(k)
    if output and len(counts) > 1:
        raise InputError("--output saves one plan. Give -k a single number.")
    if travel is not None and candidates is None:
        raise InputError("--travel needs --candidates: the sites that the costs lead to.")
    columns: dict[str, Any] = {"origin": travel_origin, "site": travel_site, "cost": travel_cost}
    if travel is None and any(columns.values()):
        raise InputError("--travel-origin, --travel-site and --travel-cost need --travel.")
    with working("Placing sites"):
        coreset = options.coreset_of(release)
        listed = [po.File(pattern) for pattern in (existing, candidates, travel) if pattern]
        inputs = [release, *(path for file in listed for path in file.paths())]
        for path in output or ():
            check_sites_output(path, inputs, coreset.domain, DETAILS)

        def read(path: str) -> "po.Sites":
            sites = files.sites(path, coreset)
            return replace(sites, capacity=None) if ignore_capacities else sites

        choices, fixed = (None if path is None else read(path) for path in (candidates, existing))
        costs: Any = None if travel is None else po.Travel(files.table(travel), **columns)
        plans = coreset.sweep(
            counts,
            **goal.keywords(),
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


def cost(
    release: options.Release,
    sites: options.SiteList,
    goal: options.ObjectiveOptions,
    files: options.ListFormat,
    json: options.Json = False,
) -> None:
    """Estimate how far people are from a list of sites."""
    with working("Estimating"):
        coreset = options.coreset_of(release)
        listed = files.sites(sites, coreset)
        estimate = coreset.cost(listed, **goal.keywords())
        loads = coreset.loads(listed).tolist()
    measure = goal.measure(coreset)
    if json:
        details = {"objective": goal.objective, "measure": measure, "names": listed.names}
        print_json({**estimate._asdict(), **details, "loads": loads})
    else:
        figure = in_words(estimate, share=goal.objective == "coverage")
        say(f"{len(listed)} {'site' if len(listed) == 1 else 'sites'}, {measure}: {figure}")


def compare(
    release: options.Release,
    a: options.SiteList,
    b: options.SiteList,
    goal: options.ObjectiveOptions,
    files: options.ListFormat,
    json: options.Json = False,
) -> None:
    """Say which of two lists of sites is better, or that it is too close to call."""
    with working("Comparing"):
        coreset = options.coreset_of(release)
        first, second = (files.sites(path, coreset) for path in (a, b))
        costs = [coreset.cost(s, **goal.keywords()) for s in (first, second)]
        difference = coreset.compare(first, second, **goal.keywords())
    measure = goal.measure(coreset)
    if json:
        details = {"verdict": difference.verdict, "objective": goal.objective, "measure": measure}
        print_json(
            difference._asdict() | details | {"a": costs[0]._asdict(), "b": costs[1]._asdict()}
        )
        return
    say(f"Lower is better: {measure}")
    for label, estimate in zip((a, b, "Difference"), (*costs, difference), strict=True):
        say(f"  {label}: {in_words(estimate, share=goal.objective == 'coverage')}")
    better = {"a is better": a, "b is better": b}.get(difference.verdict)
    say(f"{better} is better." if better else "Too close to call.")


def coverage(
    release: options.Release,
    sites: options.SiteList,
    radius: Annotated[float, Option(help="In km, or in the data's units.")],
    files: options.ListFormat,
    json: options.Json = False,
) -> None:
    """Estimate the share of people within a radius of some site."""
    with working("Estimating"):
        coreset = options.coreset_of(release)
        estimate = coreset.coverage(files.sites(sites, coreset), radius)
    unit = coreset.domain.length_unit
    text = f"People within {radius:g} {unit} of a site: {in_words(estimate, share=True)}"
    answer(json, {**estimate._asdict(), "radius": radius, "unit": unit}, text)


def report(
    *,
    release: options.Release,
    output: Annotated[Path, options.output_option("An .html file.")],
    k: Annotated[
        int | None, Option("-k", "--k", help="How many sites to place, 8 if not set.")
    ] = None,
    sites: Annotated[
        str | None, Option(metavar="FILE", help="A list of sites to show, in place of -k.")
    ] = None,
    radius: options.Radius = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    base_map: Annotated[
        bool,
        Option("--base-map", help="Draw over OpenStreetMap, which readers' browsers then contact."),
    ] = False,
    files: options.ListFormat,
    json: options.Json = False,
) -> None:
    """Write a page with a map, movable sites and the privacy statement. It works offline."""
    check_output(output, [release, sites])
    with working("Drawing the report"):
        coreset = options.coreset_of(release)
        listed = None if sites is None else files.sites(sites, coreset)
        coreset.report(output, k=k, sites=listed, radius=radius, title=title, base_map=base_map)
    if json:
        print_json({"output": str(output), "private": coreset.statement.private})
    else:
        say(f"Saved {output}. Open it in a browser.")
        if base_map:
            say("OpenStreetMap may refuse tiles to a local file. If so, use a web server.")
