"""`privopt risk`: what a budget lets an attacker do, and the budget for a target risk."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli import options
from privopt.cli.output import print_json, say
from privopt.errors import InputError

TARGET = "Or find the budget for a target"


def risk(
    release: Annotated[
        Path | None, Argument(help="A saved release, in place of a budget.", show_default=False)
    ] = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    rho: options.Rho = None,
    advantage: Annotated[
        float | None,
        Option(help="The most that detection may exceed false alarms by.", rich_help_panel=TARGET),
    ] = None,
    detection: Annotated[
        float | None,
        Option(help="The most that may be detected at --false-alarms.", rich_help_panel=TARGET),
    ] = None,
    false_alarms: Annotated[float, Option(help="The attacker's false alarm rate.")] = 0.01,
    group: Annotated[int, Option(help="People protected together, such as a household.")] = 1,
    releases: Annotated[int, Option(help="How many such releases the attacker sees.")] = 1,
    json: options.Json = False,
) -> None:
    """See what a budget lets an attacker do, or find the budget for a target. It reads no data."""
    targeted = advantage is not None or detection is not None
    budgeted = epsilon is not None or rho is not None
    if (release is not None) + targeted + budgeted != 1 or (release and delta is not None):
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
            delta=delta,
            **scope,
        )
        facts, lines = budgets.to_dict(), [str(budgets)]
    else:
        if release is None:
            found, lines = po.risk(epsilon=epsilon, delta=delta, rho=rho, **scope), []
        else:
            from privopt.privacy.storage import read_release

            statement = read_release(release).statement
            found = statement.risk(**scope)
            lines = [f"Guarantee: {statement.guarantee}.", f"Protects: {statement.protects}"]
        facts = found.to_dict(false_alarms)
        lines += found.lines(false_alarms)
    if json:
        print_json(facts)
    else:
        say("\n".join(lines))
