"""Questions to a coreset about its people and about given sites."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.asking import Among, Asking, Districts
from privopt.cli.support.destinations import check_table_output
from privopt.cli.support.output import (
    amount,
    answer,
    count_in_words,
    in_words,
    print_json,
    print_table,
    say,
)
from privopt.cli.support.plans import print_unreachable
from privopt.cli.support.progress import working
from privopt.errors import InputError

TableOutput = Annotated[Path | None, options.output_option("Save the table as .csv.")]
COUNTS = ("people", "people_low", "people_high")
# As patterns, the columns of a saved table that come after its first.
SAVED_COUNTS = [name.replace("people", "(people|weight)") for name in COUNTS]


def people(release: options.Release, among: Among, json: options.Json = False) -> None:
    """Estimate the number of people, in all or in a group or an area."""
    with working("Estimating"):
        coreset = among.of(release)
        estimate, counted = coreset.people, coreset.counted
    text = f"{counted[0].upper()}{counted[1:]}: {count_in_words(estimate)}"
    answer(json, {**estimate._asdict(), "counted": counted, **among.facts()}, among.heading + text)


def cost(
    release: options.Release,
    sites: options.SiteList,
    goal: options.ObjectiveOptions,
    asking: Asking,
    json: options.Json = False,
) -> None:
    """Estimate how far people are from a list of sites."""
    with working("Estimating"):
        coreset = asking.of(release)
        [listed], travel = asking.lists(coreset, sites)
        names = _names(coreset, listed)
        estimate = coreset.cost(listed, **goal.keywords(), travel=travel)
        measure = coreset.measure(listed, **goal.keywords(), travel=travel)
        unreachable = coreset.unreachable(listed, travel=travel)
        served = coreset.loads(listed, travel=travel).tolist() if json else None
    if json:
        details = {"objective": goal.objective, "measure": measure, "names": names}
        more = {"loads": served, "unreachable": unreachable._asdict(), **asking.facts()}
        print_json(estimate._asdict() | details | more)
        return
    figure, count = in_words(estimate, share=goal.objective == "coverage"), len(names)
    say(f"{asking.heading}{count} {'site' if count == 1 else 'sites'}, {measure}: {figure}")
    print_unreachable(unreachable)


def compare(
    release: options.Release,
    a: options.SiteList,
    b: options.SiteList,
    goal: options.ObjectiveOptions,
    asking: Asking,
    who: Annotated[
        bool,
        Option(
            "--better-off",
            help="Also give the share of people whose trip is shorter under each list.",
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Say which of two lists of sites is better, or that it is too close to call."""
    with working("Comparing"):
        coreset = asking.of(release)
        (first, second), travel = asking.lists(coreset, a, b)
        keywords: dict[str, Any] = goal.keywords() | {"travel": travel}
        difference = coreset.compare(first, second, **keywords)
        costs = [coreset.cost(sites, **keywords) for sites in (first, second)]
        left_out = [coreset.unreachable(sites, travel=travel) for sites in (first, second)]
        gains = coreset.better_off(first, second, travel=travel) if who else ()
        # The longer one has any words on whom the mean leaves out.
        measure = max((coreset.measure(sites, **keywords) for sites in (first, second)), key=len)
    if json:
        details = {"verdict": difference.verdict, "objective": goal.objective, "measure": measure}
        each = {
            name: estimate._asdict() | {"unreachable": share._asdict()}
            for name, estimate, share in zip("ab", costs, left_out, strict=True)
        }
        for name, share in zip("ab", gains, strict=False):
            each[name]["better_off"] = share._asdict()
        print_json(difference._asdict() | details | each | asking.facts())
        return
    say(f"{asking.heading}Lower is better: {measure}")
    for label, estimate in zip((a, b, "Difference"), (*costs, difference), strict=True):
        say(f"  {label}: {in_words(estimate, share=goal.objective == 'coverage')}")
    for label, share in zip((a, b), left_out, strict=True):
        print_unreachable(share, f"Cannot reach a site of {label}")
    for label, share in zip((a, b), gains, strict=False):
        say(f"Better off under {label}: {in_words(share, share=True)}")
    subject, _, rest = difference.verdict.partition(" ")
    say(f"{ {'a': a, 'b': b}.get(subject, subject.capitalize()) } {rest}.")


def coverage(
    release: options.Release,
    sites: options.SiteList,
    radius: Annotated[
        float, Option(help="How near a site must be, in the unit of distance or of --travel.")
    ],
    asking: Asking,
    json: options.Json = False,
) -> None:
    """Estimate the share of people within a radius of some site."""
    with working("Estimating"):
        coreset = asking.of(release)
        [listed], travel = asking.lists(coreset, sites)
        estimate = coreset.coverage(listed, radius, travel=travel)
        unit = coreset.unit(listed, travel=travel)
    what = f"People within {radius:g} {unit} of a site{coreset.basis}"
    text = f"{asking.heading}{what}: {in_words(estimate, share=True)}"
    answer(json, {**estimate._asdict(), "radius": radius, "unit": unit, **asking.facts()}, text)


def loads(
    *,
    release: options.Release,
    sites: options.SiteList,
    output: TableOutput = None,
    asking: Asking,
    json: options.Json = False,
) -> None:
    """Estimate how many people each site serves."""
    if output is not None:
        check_table_output(output, [release, sites, *asking.paths()], SAVED_COUNTS)
    with working("Estimating"):
        coreset = asking.of(release)
        [listed], travel = asking.lists(coreset, sites)
        served, names = coreset.loads(listed, travel=travel), _names(coreset, listed)
        unreachable = coreset.unreachable(listed, travel=travel)
    figures = zip(served.tolist(), served.low.tolist(), served.high.tolist(), strict=True)
    rows = [
        {"site": name, **dict(zip(COUNTS, ends, strict=True))}
        for name, ends in zip(names, figures, strict=True)
    ]
    _save(output, rows, coreset, asking)
    if json:
        facts = {"rows": rows, "counted": coreset.counted, "unreachable": unreachable._asdict()}
        print_json(facts | asking.facts())
        return
    say(asking.heading, end="")
    texts = ([amount(row[name], served.sum()) for name in COUNTS] for row in rows)
    print_table(
        ["site", coreset.counted, "95% interval"],
        ([name, n, f"{low} to {high}"] for name, (n, low, high) in zip(names, texts, strict=True)),
    )
    print_unreachable(unreachable)
    if output is not None:
        say(f"Saved {output}.")


def breakdown(
    *,
    release: options.Release,
    sites: options.SiteList,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="A column that the release was grouped by.")
    ] = None,
    areas: Districts,
    radius: options.Radius = None,
    output: TableOutput = None,
    asking: Asking,
    json: options.Json = False,
) -> None:
    """Tabulate how a list of sites serves each group or district."""
    if (by is None) == (areas.districts is None):
        raise InputError("Give either --by with a column, or --districts with --district-id.")
    if output is not None:
        check_table_output(output, [release, sites, *asking.paths()], SAVED_COUNTS)
    with working("Estimating"):
        coreset = asking.of(release)
        if by is not None and by not in coreset.groups and Path(by).is_file():
            raise InputError("For a file of districts, give --districts with --district-id.")
        [listed], travel = asking.lists(coreset, sites)
        table = coreset.breakdown(listed, by=areas.zones() or str(by), radius=radius, travel=travel)
    headings = dict(zip(table.fields, table.headings, strict=True))
    # A file has no line above its header, so each row says what its figures are.
    notes = {f"{name}_is": headings[name] for name in table.fields[1:] if name != "unreachable"}
    _save(output, [row | notes for row in table.to_rows()], coreset, asking)
    saved = "" if output is None else f"\nSaved {output}."
    text = f"{asking.heading}{table!r}{saved}"
    answer(json, {"rows": table.to_rows(), "headings": headings, **asking.facts()}, text)


def _names(coreset: "po.Coreset", listed: Any) -> tuple[str, ...]:
    """Of the open sites."""
    from privopt.siting.lists import as_sites

    return as_sites(listed, "sites", coreset.domain, coreset.columns).names


def _save(
    path: Path | None, rows: list[dict[str, Any]], coreset: "po.Coreset", among: Among
) -> None:
    from privopt.data.public.export import csv_text
    from privopt.privacy.storage import write_atomically

    if path is not None:
        rows = [row | ({"among": among.heading.strip()} if among.heading else {}) for row in rows]
        header = [name.replace("people", coreset.summary.load_heading) for name in rows[0]]
        write_atomically(path, csv_text([header, *(row.values() for row in rows)]).encode())
