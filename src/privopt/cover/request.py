"""What all covering calls share: checking the public arguments, and opening the people."""

import math
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from privopt.cover.mechanism import Members, classified, open_members
from privopt.data.domains import MIN_EXTENT, public_numbers
from privopt.data.inputs import Owners
from privopt.data.schema import Label, Schema
from privopt.errors import InputError
from privopt.measure.statements import LAYOUT, identifier_rules, protects
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate, interval
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement

Sets: TypeAlias = int | Iterable[Label] | None
Costs: TypeAlias = ArrayLike | Mapping[Any, float] | None

# Every draw looks at every set, so the work grows as their number times the number of picks.
MAX_SETS = 1_000_000
MAX_PICKS_TIMES_SETS = 2_500_000_000
COUNT_SHARE = 0.04

ENTRIES = {
    "members": """
        data : array, sparse matrix, path, File or data frame
            Who belongs to which set. Either an array of shape (n_people, n_sets), in which an entry
            above 0 means that the person belongs, or a table with a row for each person and set.
    """,
    "costs": """
        costs : list or dict, optional
            Each set's public cost, at least 0, in order or by name. The default is 1 for each.
    """,
    "layout": """
        sets : list or int, optional
            The public list of the sets' names, or their number if they are numbered from 0. A table
            needs it. Never read it off the data: a rare set would reveal its member.
        column : str, default "set"
            A table's column that names the set.
        person : str, optional
            A table's column that identifies a person. A table needs it.
    """,
}


@dataclass(frozen=True, repr=False)
class CoverRequest:
    """`data` is a people-by-sets array if there is no `schema`, and otherwise a table."""

    data: Any
    schema: Schema | None
    owners: Owners
    n_sets: int
    labels: tuple[Label, ...] | None

    def costs(self, costs: Costs) -> Floats:
        if costs is None:
            return np.ones(self.n_sets)
        checked = public_numbers("costs", self._in_order(costs))
        if checked.shape != (self.n_sets,) or ((checked != 0) & (checked < MIN_EXTENT)).any():
            raise InputError(
                f"costs must list a positive number or 0 for each of the {self.n_sets:,} sets."
            )
        return checked

    def _in_order(self, costs: Any) -> Any:
        """A mapping goes by name, and so does a pandas column that the sets' names index."""
        if not hasattr(costs, "keys"):
            return costs
        names, keys = list(self.labels or range(self.n_sets)), list(costs.keys())
        named = set(keys) == set(names)
        if not isinstance(costs, Mapping):
            # An index of numbers may as well be the row numbers of some frame.
            textual = self.labels is not None and all(isinstance(key, str) for key in keys)
            if keys == names or not (named or textual):
                return costs
            named = named and textual
        if not named:
            raise InputError(
                "Give costs as a list in the order of the sets, or as a dict with each set's name."
            )
        return [costs[name] for name in names]

    def check_picks(self, picks: int, remedy: str) -> None:
        if picks * self.n_sets > MAX_PICKS_TIMES_SETS:
            raise InputError(
                f"Up to {picks:,} picks among {self.n_sets:,} sets is too much: their product "
                f"can be at most {MAX_PICKS_TIMES_SETS:,}. {remedy}"
            )

    def labels_of(self, sets: Ints) -> tuple[Label, ...] | None:
        return None if self.labels is None else tuple(self.labels[at] for at in sets)

    def open(self, meter: Meter) -> AbstractContextManager[Members]:
        return open_members(self.data, self.n_sets, self.schema, self.owners, meter)

    def statement(self, members: Members) -> Statement:
        public = (f"The {self.n_sets:,} sets, with their names and costs.",)
        if self.schema is None:
            return members.meter.statement(
                protects="Adding or removing one person, who is one row of the matrix, with all "
                "their sets. The number of people is private too.",
                public=public,
                rules=("A person belongs to a set if their entry is above 0.",),
            )
        return members.meter.statement(
            protects=protects(self.owners),
            public=(*public, LAYOUT),
            rules=(
                "Each person counts once in each of their sets, however many rows say so.",
                *identifier_rules(self.owners),
                "A row whose set is not listed is dropped, and so is a person with no other row.",
            ),
            findings=members.findings,
        )


def check_request(data: Any, sets: Sets, column: str, owners: Owners) -> CoverRequest:
    """No cell decides an error. A matrix's width and type are its public layout."""
    schema = None if sets is None else _schema(sets, column)
    listed = None if schema is None else schema.columns[str(column)]
    labels = listed if isinstance(listed, tuple) else None
    data, n_sets = classified(data, owners, None if schema is None else schema.sizes[0])
    if n_sets is not None:
        if schema is not None and schema.sizes[0] != n_sets:
            raise InputError(f"sets must name each of the matrix's {n_sets:,} columns.")
        schema = None
    elif schema is None:
        raise InputError(
            "Set sets to the public list of the sets' names, or to their number if they are "
            "numbered from 0. Never read it off the data: a rare set reveals its member."
        )
    else:
        n_sets = schema.sizes[0]
    if not 1 <= n_sets <= MAX_SETS:
        raise InputError(f"There must be from 1 to {MAX_SETS:,} sets, not {n_sets:,}.")
    return CoverRequest(data, schema, owners, n_sets, labels)


def count_covered(members: Members, picks: Ints, depth: int = 1) -> tuple[Estimate, Estimate]:
    """Spend what is left on the people covered `depth` times, and the others."""
    meter, people = members.meter, members.by_times_covered(picks, depth)
    exact = people.merged(np.array([0, depth]))[::-1]
    noisy = meter.noisy("counting who is covered", exact, share=meter.remaining)
    covered, uncovered = (
        Estimate(*(max(end, 0.0) for end in interval(count, noisy.deviation, meter.budget.pure)))
        for count in noisy.values
    )
    return covered, uncovered


def falling_prices(highest: float, lowest: float, step: float = 0.1) -> Floats:
    """Prices from `highest` down to `lowest`, whose logarithms are at most `step` apart."""
    return np.geomspace(highest, lowest, 2 + math.ceil(abs(math.log(highest / lowest)) / step))


def prefer_epsilon(meter: Meter) -> None:
    """Give up zCDP if that leaves clearly more ε. Under it, a small share buys a better count."""
    if not meter.budget.pure and meter.as_epsilon().amount ** 2 > 2.2 * meter.budget.amount:
        meter.spend_as_epsilon()


def _schema(sets: int | Iterable[Label], column: str) -> Schema:
    unordered = isinstance(sets, str | bytes | set | frozenset | dict)
    if unordered or not isinstance(sets, Integral | Iterable):
        raise InputError("sets must be a list of the sets' names, or their number.")
    return Schema({column: sets})
