"""The record from which later questions get a saved plan's own figures.

Coordinates and capacities have their usual columns. The last column has a record in JSON of what
else the figures depend on: the objective, the table of travel costs, the sites that were chosen
under simulated noise, which an interval needs (see siting/optimism.py), and the unused sites, which
a report shows. Those sites are dealt out among the rows, so the rows may be sorted.
"""

import json
import math
from pathlib import Path
from typing import Any

from privopt.data.public.travel_files import record_of
from privopt.siting.solution import Solution
from privopt.siting.summary import Summary, fingerprint, wholes

# A spreadsheet cuts a longer cell short. A plan with too many candidates is saved without them.
LONGEST_CELL = 32_767


def records(plan: Solution, folder: Path) -> list[str]:
    """One for each open site, of a plan that is saved in this folder."""
    count, travel = len(plan.names), plan.travel and record_of(plan.travel, folder)
    shared = {
        "release": release_mark(plan.summary),
        "people": people_mark(plan.summary),
        "rows": count,
        "objective": [plan.objective, plan.radius, plan.quantile],
        "travel": travel,
        "anywhere": plan.shortlist.anywhere,
    }
    reruns = [
        [run, rerun.labels[at] if travel and rerun.labels else None, *point]
        for run, rerun in enumerate(plan.placement.reruns)
        for at, point in enumerate(rerun.points.tolist())
    ]
    names, statuses, amounts, unused, _ = plan.shortlist
    costs = [None if math.isnan(cost) else cost for cost in amounts.tolist()]
    passed = [
        [names[at], statuses[at], costs[at], None if math.isinf(limit) else limit, *point]
        for at, (limit, point) in enumerate(
            zip(unused.capacity.tolist(), unused.points.tolist(), strict=True), count
        )
    ]

    def cells(others: list[Any]) -> list[str]:
        own = (
            {"reruns": reruns[row::count], "unused": others[row::count], "cost": costs[row]}
            for row in range(count)
        )
        return [json.dumps(shared | record, separators=(",", ":")) for record in own]

    whole = cells(passed)
    return whole if max(map(len, whole)) <= LONGEST_CELL else cells([])


def release_mark(summary: Summary) -> str:
    return f"{fingerprint(wholes(summary)[-1].to_arrays()):x}"


def people_mark(summary: Summary) -> str:
    """Enough to tell a release's views apart, and the same on every machine."""
    weights = summary.weighted_points()[1]
    return f"{weights.sum():.7g}"
