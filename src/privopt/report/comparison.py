"""Two placements side by side: which is better, and who gains and loses."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from privopt.numerics.estimate import Estimate
from privopt.report.content import Parts
from privopt.report.proposal import Proposal
from privopt.siting.breakdown import EVERYBODY
from privopt.siting.demand import Demand
from privopt.siting.estimates import Comparison
from privopt.siting.trips import NoMeanError


class Row(NamedTuple):
    """For some of the people, A's figures less B's. None where there may be nobody, or no mean."""

    name: str
    mean: Comparison | None = None
    missed: Comparison | None = None
    better_off: tuple[Estimate, Estimate] | None = None

    @property
    def covered(self) -> Estimate | None:
        missed = self.missed
        return missed and Estimate(-missed.value, -missed.high, -missed.low)


@dataclass(frozen=True)
class SideBySide:
    """The verdict is on coverage if A was chosen for that, or if either has no mean."""

    everybody: Row
    by_coverage: bool
    tables: list[tuple[str, list[Row]]]

    def verdict(self, row: Row) -> str:
        judged = row.missed if self.by_coverage else row.mean
        return "Too few to say" if judged is None else verdict_of(judged)


def verdict_of(comparison: Comparison) -> str:
    subject, _, rest = comparison.verdict.partition(" ")
    return f"{f'Plan {subject.upper()}' if subject in 'ab' else subject.capitalize()} {rest}"


def compare(a: Proposal, b: Proposal, radius: float, parts: Sequence[Parts]) -> SideBySide:
    def row(name: str, view: Demand) -> Row:
        if view is not a.coreset and view.people.low <= 0:
            return Row(name)
        mean = None
        with suppress(NoMeanError):
            mean = view.compare(a.sites, b.sites, travel=a.travel)
        missed = view.compare(a.sites, b.sites, "coverage", radius=radius, travel=a.travel)
        return Row(name, mean, missed, view.better_off(a.sites, b.sites, travel=a.travel))

    everybody = row(EVERYBODY, a.coreset)
    tables = [(heading, [row(*pair) for pair in views]) for heading, views in parts]
    by_coverage = everybody.mean is None or bool(a.goal and a.goal.radius)
    return SideBySide(everybody, by_coverage, tables)
