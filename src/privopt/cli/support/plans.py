"""Showing and saving plans."""

import math
from pathlib import Path

import privopt as po
from privopt.cli.support.output import in_words, print_table, say

# Wider plans are for files.
MAX_SHOWN_AXES = 8
# The last columns of a saved plan.
DETAILS = ("name", "status", "people")


def _details(plan: "po.Plan") -> tuple[tuple[str, ...], list[str], list[int]]:
    statuses = ["new"] * plan.k + ["existing"] * len(plan.existing)
    return plan.names, statuses, [round(load) for load in (*plan.loads, *plan.existing_loads)]


def save_plan(path: Path, coreset: "po.Coreset", plan: "po.Plan") -> None:
    details = dict(zip(DETAILS, _details(plan), strict=True))
    po.write_sites(path, plan, coreset.domain, coreset.columns, details)


def print_plan(coreset: "po.Coreset", plan: "po.Plan") -> None:
    from privopt.data.public.export import axis_names

    axes = axis_names(coreset.domain, coreset.columns)
    # Enough digits to tell apart a ten-thousandth of the domain.
    digits = max(0, math.ceil(4 + math.log10(coreset.domain.scale.max())))
    rows = [
        [
            f"{name} (existing)" if status == "existing" and status not in name else name,
            *(f"{value:.{digits}f}" for value in site[:MAX_SHOWN_AXES]),
            f"{people:,}",
        ]
        for site, name, status, people in zip(plan.all_sites, *_details(plan), strict=True)
    ]
    print_table(["site", *axes[:MAX_SHOWN_AXES], "people"], rows)
    if len(axes) > MAX_SHOWN_AXES:
        say(f"Showing {MAX_SHOWN_AXES} of {len(axes)} coordinates. --output and --json give all.")
    say(f"\n{plan.measure[0].upper()}{plan.measure[1:]}: {_cost(plan)}")
    _explain_missing_interval([plan])
    if plan.optimal:
        say("No other choice of candidates does better on this coreset.")


def print_sweep(plans: "list[po.Plan]") -> None:
    rows = [
        [str(plan.k), _cost(plan), f"{max((*plan.loads, *plan.existing_loads)):,.0f}"]
        for plan in plans
    ]
    print_table(["k", plans[0].measure, "busiest site"], rows)
    _explain_missing_interval(plans)


def _explain_missing_interval(plans: "list[po.Plan]") -> None:
    if any(math.isnan(plan.cost.low) for plan in plans):
        say("On this release, a cost has no interval with --travel or when a site is full.")


def _cost(plan: "po.Plan") -> str:
    return in_words(plan.cost, share=plan.objective == "coverage")
