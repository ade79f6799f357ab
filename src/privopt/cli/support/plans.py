"""Showing plans."""

import math
from typing import TYPE_CHECKING

import privopt as po
from privopt.cli.support.output import amount, in_words, print_table, say

if TYPE_CHECKING:
    from privopt.numerics.estimate import Estimate

# Wider plans are for files.
MAX_SHOWN_AXES = 8


def print_plan(coreset: "po.Coreset", plan: "po.Plan") -> None:
    from privopt.data.public.export import axis_names

    axes, loads = axis_names(coreset.domain, coreset.columns), [*plan.loads, *plan.existing_loads]
    # Enough digits to tell apart a ten-thousandth of the domain.
    digits = max(0, math.ceil(4 + math.log10(coreset.domain.scale.max())))
    rows = [
        [
            f"{name} (existing)" if row >= plan.k and "existing" not in name else name,
            *(f"{value:.{digits}f}" for value in site[:MAX_SHOWN_AXES]),
            amount(load, sum(loads)),
        ]
        for row, (site, name, load) in enumerate(
            zip(plan.all_sites, plan.names, loads, strict=True)
        )
    ]
    print_table(["site", *axes[:MAX_SHOWN_AXES], coreset.counted], rows)
    if len(axes) > MAX_SHOWN_AXES:
        say(f"Showing {MAX_SHOWN_AXES} of {len(axes)} coordinates. --output and --json give all.")
    say(f"\n{plan.measure[0].upper()}{plan.measure[1:]}: {_cost(plan)}")
    print_unreachable(plan.unreachable)
    if plan.spent is not None:
        say(f"Opening cost: {plan.spent:,.12g}")
    if plan.closed:
        say(f"Closed: {', '.join(plan.closed.names)}")
    _explain_missing_interval([plan])
    if plan.optimal:
        say("No other choice of candidates does better on this coreset.")


def print_sweep(plans: "list[po.Plan]") -> None:
    columns = {
        "k": [str(plan.k) for plan in plans],
        plans[0].measure: [_cost(plan) for plan in plans],
        "busiest site": [f"{max((*plan.loads, *plan.existing_loads)):,.0f}" for plan in plans],
    }
    if any(_may_be_some(plan.unreachable) for plan in plans):
        columns["cannot reach a site"] = [f"{plan.unreachable.value:.1%}" for plan in plans]
    if plans[0].spent is not None:
        columns["opening cost"] = [f"{plan.spent:,.12g}" for plan in plans]
    print_table(list(columns), zip(*columns.values(), strict=True))
    _explain_missing_interval(plans)


def print_unreachable(share: "Estimate", lead: str = "Cannot reach a site") -> None:
    if _may_be_some(share):
        say(f"{lead}: {in_words(share, share=True)}")


def _may_be_some(share: "Estimate") -> bool:
    return share.value > 0 or share.high > 0


def _explain_missing_interval(plans: "list[po.Plan]") -> None:
    if any(math.isnan(plan.cost.low) for plan in plans):
        say("On this release, a cost has no interval with --travel or when a site is full.")


def _cost(plan: "po.Plan") -> str:
    return in_words(plan.cost, share=plan.objective == "coverage")
