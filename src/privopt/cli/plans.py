"""Showing and saving plans."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import privopt as po
from privopt.cli.output import in_words, print_table, say

if TYPE_CHECKING:
    from privopt.data.sites import Sites

# Wider plans are for files.
MAX_SHOWN_AXES = 8


def describe(
    plan: "po.Plan", candidates: "Sites | None" = None, existing: "Sites | None" = None
) -> dict[str, list[Any]]:
    """The name, status and load of each of `plan.all_sites`."""
    if candidates is None or plan.chosen is None:
        names = [f"new {number + 1}" for number in range(plan.k)]
    else:
        names = [candidates.names[row] for row in plan.chosen]
    return {
        "name": [*names, *(existing.names if existing else ())],
        "status": ["new"] * plan.k + ["existing"] * len(plan.existing),
        "people": [round(float(load)) for load in (*plan.loads, *plan.existing_loads)],
    }


def save_plan(
    path: Path, coreset: "po.Coreset", plan: "po.Plan", details: dict[str, list[Any]]
) -> None:
    from privopt.data.export import write_sites

    write_sites(path, plan.all_sites, coreset.domain, coreset.columns, details)


def print_plan(coreset: "po.Coreset", plan: "po.Plan", details: dict[str, list[Any]]) -> None:
    from privopt.data.export import axis_names

    axes = axis_names(coreset.domain, coreset.columns)
    # Enough digits to tell apart a ten-thousandth of the domain.
    digits = max(0, math.ceil(4 + math.log10(coreset.domain.scale.max())))
    rows = [
        [
            f"{name} (existing)" if status == "existing" else name,
            *(f"{value:.{digits}f}" for value in site[:MAX_SHOWN_AXES]),
            f"{people:,}",
        ]
        for site, name, status, people in zip(plan.all_sites, *details.values(), strict=True)
    ]
    print_table(["site", *axes[:MAX_SHOWN_AXES], "people"], rows)
    if len(axes) > MAX_SHOWN_AXES:
        say(f"Showing {MAX_SHOWN_AXES} of {len(axes)} coordinates. --output and --json give all.")
    say(f"\n{plan.measure[0].upper()}{plan.measure[1:]}: {_cost(plan)}")
    if plan.optimal:
        say("No other choice of candidates does better on this coreset.")


def print_sweep(plans: "list[po.Plan]") -> None:
    rows = [
        [str(plan.k), _cost(plan), f"{max((*plan.loads, *plan.existing_loads)):,.0f}"]
        for plan in plans
    ]
    print_table(["k", plans[0].measure, "busiest site"], rows)


def _cost(plan: "po.Plan") -> str:
    return in_words(plan.cost, share=plan.objective == "coverage")
