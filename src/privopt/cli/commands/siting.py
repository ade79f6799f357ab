"""Placing sites, and drawing them: `place` and `report`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.asking import Among, Asking, Districts, ListFormat, TravelOptions
from privopt.cli.support.destinations import check_output, check_plan_output
from privopt.cli.support.output import print_json, say
from privopt.cli.support.plans import print_plan, print_sweep
from privopt.cli.support.progress import working
from privopt.errors import InputError

_rule = options.panel("Budgets, targets and closures")


@dataclass
class RuleOptions:
    budget: Annotated[float | None, _rule("The most that the new sites may cost to open.")] = None
    costs: Annotated[
        str | None,
        _rule("The candidates' column of opening costs. The default is cost.", metavar="COLUMN"),
    ] = None
    target: Annotated[
        float | None,
        _rule("For coverage: a share, such as 0.9, to cover with the fewest or cheapest sites."),
    ] = None
    close: Annotated[int | None, _rule("How many of the existing sites to close.")] = None
    at_least: Annotated[
        list[str] | None,
        _rule(
            "The share of a group that must be within --radius. May be repeated.",
            metavar="LABEL=SHARE",
        ),
    ] = None

    def keywords(self) -> dict[str, Any]:
        try:
            pairs = [text.rsplit("=", 1) for text in self.at_least or ()]
            floors = {label.strip(): float(share) for label, share in pairs}
        except ValueError:
            raise InputError('--at-least takes a label and a share, such as "65+=0.9".') from None
        return vars(self) | {"at_least": floors or None}


def place(
    *,
    release: options.Release,
    k: Annotated[
        str | None,
        Option(
            "-k", "--k", metavar="K", help="The number of new sites, or several: 4..12 or 4,8,16."
        ),
    ] = None,
    goal: options.ObjectiveOptions,
    existing: Annotated[
        str | None, Option(metavar="FILE", help="A list of sites that are open already.")
    ] = None,
    candidates: Annotated[
        str | None, Option(metavar="FILE", help="A list of sites to choose from.")
    ] = None,
    capacity: Annotated[
        float | None,
        Option(help="The most people a site may serve, unless its list gives a capacity."),
    ] = None,
    rules: RuleOptions,
    travel: TravelOptions,
    among: Among,
    exact: Annotated[
        bool | None,
        Option(
            help="Try to prove that the choice of candidates is the best. "
            "By default, only a small problem gets a short try."
        ),
    ] = None,
    time_limit: Annotated[float, Option(help="Seconds allowed for that proof.")] = 60,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="The seed of the search. It has no effect on privacy.")
    ] = 0,
    output: Annotated[
        list[Path] | None,
        options.output_option(
            "Save the plan as .csv, .geojson or .gpkg. May be repeated.", metavar="FILE"
        ),
    ] = None,
    files: ListFormat,
    json: options.Json = False,
) -> None:
    """Choose the sites that serve people best. It reads only the release, and spends no budget."""
    from privopt.data.geo.layers import RECORD

    if k is None and (rules.budget, rules.target, rules.close) == (None, None, None):
        raise InputError("Give -k, the number of new sites, or else --budget, --target or --close.")
    counts, table = None if k is None else _counts(k), travel.table(files)
    if output and counts and len(counts) > 1:
        raise InputError("--output saves one plan. Give -k a single number.")
    if table is not None and candidates is None and not rules.close:
        raise InputError("--travel needs --candidates: the sites that the costs lead to.")
    with working("Placing sites"):
        coreset = among.of(release)
        lists = {"existing": existing, "candidates": candidates}
        read = [path for pattern in lists.values() if pattern for path in po.File(pattern).paths()]
        for path in output or ():
            check_plan_output(path, [release, *read, *travel.paths(), among.within], coreset.domain)
        request: dict[str, Any] = {
            **{
                name: files.sites(path, coreset) for name, path in lists.items() if path is not None
            },
            **goal.keywords(),
            **rules.keywords(),
            "capacity": capacity,
            "travel": table and table.costs,
            "exact": exact,
            "time_limit": time_limit,
            "seed": seed,
        }
        if travel.straight and (held := request.get("existing")):
            columns = {
                name: cells for name, cells in held.columns.items() if name.lower() != RECORD
            }
            request["existing"] = replace(held, columns=columns)
        plans = [coreset.solve(**request)] if counts is None else coreset.sweep(counts, **request)
        for path in output or ():
            plans[0].to_file(path)
    if json:
        results = [plan.to_dict() | among.facts() for plan in plans]
        print_json(results[0] if k is None or k.strip().isdecimal() else {"plans": results})
        return
    say(among.heading, end="")
    if len(plans) > 1:
        print_sweep(plans)
        return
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


def report(
    *,
    release: options.Release,
    output: Annotated[Path, options.output_option("The .html file to write.")],
    k: Annotated[
        int | None, Option("-k", "--k", help="How many sites to place. The default is 8.")
    ] = None,
    sites: Annotated[
        str | None, Option(metavar="FILE", help="A plan or list of sites to show, in place of -k.")
    ] = None,
    versus: Annotated[
        str | None, Option(metavar="FILE", help="A second plan or list, to compare with the first.")
    ] = None,
    radius: options.Radius = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    base_map: Annotated[
        bool,
        Option("--base-map", help="Draw over OpenStreetMap, which readers' browsers then contact."),
    ] = False,
    areas: Districts,
    asking: Asking,
    json: options.Json = False,
) -> None:
    """Write a page with a plan's map, its figures and the privacy statement. It works offline."""
    check_output(output, [release, sites, versus, areas.districts, asking.within, *asking.paths()])
    options.refuse_alone("--sites", sites, versus=versus, travel=asking.travel)
    with working("Drawing the report"):
        coreset = asking.of(release)
        lists, travel = asking.lists(coreset, *filter(None, (sites, versus)))
        coreset.report(
            output,
            k=k,
            sites=lists[0] if sites else None,
            versus=lists[1] if versus else None,
            travel=travel,
            districts=areas.zones(),
            radius=radius,
            title=title,
            base_map=base_map,
        )
    if json:
        print_json({"output": str(output), "private": coreset.statement.private})
    else:
        say(f"Saved {output}. Open it in a browser.")
        if base_map:
            say("OpenStreetMap may refuse tiles to a local file. If so, use a web server.")
