"""Commands for before a release, which spend nothing: `demo`, `check`, `preview` and `risk`."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.domain_options import CountingOptions, DomainOrZones
from privopt.cli.support.graph_options import EdgeFormat, VertexOptions
from privopt.cli.support.output import (
    answer,
    coreset_facts,
    headline,
    in_words,
    number,
    print_json,
    say,
    with_flags,
)
from privopt.cli.support.plans import print_plan
from privopt.cli.support.progress import working
from privopt.errors import InputError

PEOPLE = 50_000
CLINICS = 8

_target = options.panel("Or find the budget for a target")


def demo(
    save: Annotated[
        Path | None, Option(help="Only write the tutorials' files, to this folder.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Place clinics in a simulated town, and compare the private answers with the truth."""
    from privopt.demo.postcodes import postcode_files
    from privopt.demo.town import TOWN, homes, site_lists, town_files
    from privopt.numerics.arrays import Floats
    from privopt.siting.cost_query import Question

    if save is not None:
        saved = [
            str(path) for path in _save_town(save, town_files(PEOPLE) | postcode_files(PEOPLE))
        ]
        answer(json, {"files": saved}, "\n".join(f"Saved {path}." for path in saved))
        return

    proposals = site_lists()
    with working("Simulating a town and placing clinics"), tempfile.TemporaryDirectory() as folder:
        visits = _save_town(Path(folder), town_files(PEOPLE))[0]
        coreset = po.coreset(visits, person="Patient ID", domain=TOWN, epsilon=1, delta=1e-6)
        plan = coreset.solve(CLINICS)
        comparison = coreset.compare(proposals["proposal-a"], proposals["proposal-b"])
    everyone = TOWN.embed(homes(PEOPLE))

    def true_distance(sites: Floats) -> float:
        return float(Question(TOWN, sites).scores(everyone).mean())

    true_cost = true_distance(plan.sites)
    true_gap = true_distance(proposals["proposal-a"]) - true_distance(proposals["proposal-b"])
    if json:
        difference = comparison._asdict() | {"verdict": comparison.verdict, "truth": true_gap}
        plan_facts = plan.to_dict() | {"truth": true_cost}
        print_json({**coreset_facts(coreset), "plan": plan_facts, "comparison": difference})
        return
    say(f"A simulated town of {PEOPLE:,} patients has a messy file of their clinic visits.")
    say(f"\n1. Release one private coreset of where they live.\n{headline(coreset)}")
    say(f"\n2. Place {CLINICS} clinics from the coreset alone, at no further privacy cost.")
    print_plan(coreset, plan)
    say(f"The truth, which only a simulation can show: {number(true_cost)}")
    say(f"\n3. Compare two proposals: {comparison.verdict}.")
    say(f"Mean distance under a, less that under b (km): {in_words(comparison)}")
    say(f"The truth: {number(true_gap)}")
    say("\nTo do it yourself, `privopt demo --save town` writes the town's files.")


def _save_town(folder: Path, texts: dict[str, str]) -> list[Path]:
    """A file that holds anything else is kept."""
    from privopt.privacy.storage import write_atomically

    files = {folder / name: text.encode() for name, text in texts.items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists. Give --save a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def check(
    *,
    data: options.Data,
    columns: options.Columns = None,
    identity: options.Identity,
    files: options.TableFormat,
    bounds: DomainOrZones,
    counting: CountingOptions,
    schema: Annotated[Path | None, options.SCHEMA] = None,
    public: VertexOptions,
    weighted: Annotated[
        bool, options.in_table("The data is a graph whose edges have weights.", "--weighted")
    ] = False,
    json: options.Json = False,
) -> None:
    """Show exactly how a release would read the data. NOT private: for the data holder alone.

    Give the options that you will give to the release. No budget is spent. The exit status is 1 if
    the data is not ready.
    """
    others = {"--schema": schema, "--vertices": public.vertices, "--n-vertices": public.n_vertices}
    choices = bounds.choices() | others
    if sum(value is not None for value in choices.values()) != 1:
        raise InputError(f"Give one of {', '.join(choices)}, as for the release.")
    options.refuse_alone("a domain", not any(others.values()), **vars(counting))
    names = options.columns_of(columns)
    with working("Reading the data"):
        if public == VertexOptions():
            domain = None if schema else bounds.domain(names)
            diagnosis = po.check(
                files.table(*data, layer=counting.layer),
                columns=names,
                domain=domain,
                schema=schema,
                **counting.keywords(),
                **identity.keywords(),
            )
        else:
            layout = EdgeFormat(columns, files.encoding, files.sheet, files.quoting)
            edges, keywords = layout.graph(data, public, files.decimal)
            diagnosis = po.check(edges, weighted=weighted, **keywords)
    facts = {"private": False, **asdict(diagnosis), "ready": diagnosis.ready}
    answer(json, facts, with_flags(str(diagnosis)))
    if not diagnosis.ready:
        raise SystemExit(1)


def preview(
    *,
    people: Annotated[
        int, Option(help="A rough guess at the number of people, not the exact count.")
    ],
    k: Annotated[int, Option("-k", "--k", help="How many sites to place.")] = 8,
    loss: options.PrivacyLoss,
    json: options.Json = False,
) -> None:
    """See what accuracy a budget buys, on a simulated town. It reads no data."""
    with working("Simulating releases"):
        result = po.preview(people, k=k, **vars(loss))
    answer(json, result.to_dict(), str(result))


def risk(
    *,
    release: Annotated[
        Path | None, Argument(help="A saved release, in place of a budget.", show_default=False)
    ] = None,
    loss: options.PrivacyLoss,
    advantage: Annotated[
        float | None,
        _target(
            "The most by which an attacker's detection rate may exceed their false alarm rate."
        ),
    ] = None,
    detection: Annotated[
        float | None, _target("The highest detection rate to allow, at the rate of --false-alarms.")
    ] = None,
    false_alarms: Annotated[
        float, Option(help="How often the attacker wrongly says that a person is in the data.")
    ] = 0.01,
    group: Annotated[
        int, Option(help="How many people to protect together, such as a household.")
    ] = 1,
    releases: Annotated[int, Option(help="How many such releases the attacker sees.")] = 1,
    json: options.Json = False,
) -> None:
    """See what a budget lets an attacker do, or find the budget for a target. It reads no data."""
    targeted = advantage is not None or detection is not None
    budgeted = loss.epsilon is not None or loss.rho is not None
    if (release is not None) + targeted + budgeted != 1 or (release and loss.delta is not None):
        raise InputError(
            "Give one of: a budget (--epsilon with an optional --delta, or --rho), a saved "
            "release, or a target (--advantage or --detection)."
        )
    scope: dict[str, Any] = {"group": group, "releases": releases}
    if targeted:
        budgets = po.budget_for(
            advantage=advantage,
            detection=detection,
            false_alarms=false_alarms,
            delta=loss.delta,
            **scope,
        )
        facts, lines = budgets.to_dict(), [str(budgets)]
    else:
        if release is None:
            found, lines = po.risk(**vars(loss), **scope), []
        else:
            from privopt.privacy.storage import read_release

            statement = read_release(release).statement
            found = statement.risk(**scope)
            lines = [f"Guarantee: {statement.guarantee}.", f"Protects: {statement.protects}"]
        facts = found.to_dict(false_alarms)
        lines += found.lines(false_alarms)
    answer(json, facts, "\n".join(lines))
