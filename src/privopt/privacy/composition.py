"""The statement of a merged release. Merging only processes its parts further.

Neighbours: one person added or removed, in every part at once.

Sequential composition: a person may be in every part, so ε, δ and ρ each add up. A figure holds
only if every part has it. Pure ε has δ = 0, and implies ρ = ε² / 2 (Bun and Steinke).

Parallel composition: if each person is in at most one part, and nobody's presence decides where
another goes, then a neighbour changes one part's input alone. So the largest of each figure holds.

An earlier merge is a part like any other. A stream that protects each period alone passes that
limit on: the figures then bound a person's loss from one of its periods and the other parts.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from privopt.errors import InputError
from privopt.privacy.accounting.budget import MAX_AMOUNT, rounded
from privopt.privacy.statement import Statement

# One of these opens a merged statement's `parts`. Saved files hold them, so they must not change.
ADDED = "Releases that may be about the same people, so their budgets are added."
DISJOINT = (
    "Releases stated to be about disjoint people, on the word of whoever merged them. "
    "For somebody who is in several, their privacy losses add up."
)
PART = "One or more with "
EARLIER = "In an earlier merge: "
IN_A_PART = "In one part or more: "
WITHIN_A_PART = "Within a part: "
COUNTED_IN_EACH = (
    "A person who is in several of the merged releases is counted once in each, so totals and "
    "shares are not those of distinct people."
)
# As many as a statement shows.
DIGITS = 10


class Constituent(NamedTuple):
    """A release's statement, and how many releases or streams went into it."""

    statement: Statement
    releases: int


def composed(parts: Sequence[Constituent], disjoint: bool) -> Statement:
    statements = [part.statement for part in parts]
    epsilon, delta, rho = _figures(parts, disjoint)
    rules = _distinct(statement.rules for statement in statements)
    # Findings that differ only in their figures are given once.
    findings = {
        re.sub(r"[\d.,]+", "", finding): IN_A_PART + finding
        for statement in statements
        for finding in (line.removeprefix(IN_A_PART) for line in statement.findings)
        if disjoint or finding != COUNTED_IN_EACH
    }
    return Statement(
        protects="\n".join(_distinct(statement.protects.splitlines() for statement in statements)),
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        private=all(statement.private for statement in statements),
        steps=(),
        public=_distinct(statement.public for statement in statements),
        rules=rules if disjoint else _distinct([map(partial(_prefixed, WITHIN_A_PART), rules)]),
        findings=(*([] if disjoint else [COUNTED_IN_EACH]), *findings.values()),
        parts=_distinct([[DISJOINT if disjoint else ADDED], *map(_described, statements)]),
        per_period=any(statement.per_period for statement in statements),
    )


def added(statements: Sequence[Statement]) -> Statement:
    """For releases about the same people that are shown together, and not pooled."""
    merged = composed([Constituent(statement, 1) for statement in statements], disjoint=False)
    return replace(merged, **side_by_side(statements))


def side_by_side(statements: Sequence[Statement]) -> dict[str, Any]:
    """The fields of such a statement that do not depend on how the budgets compose."""
    listed = "public", "rules", "findings"
    return {
        "protects": "\n".join(_distinct(each.protects.splitlines() for each in statements)),
        "private": all(each.private for each in statements),
        "rounding": max(each.rounding for each in statements),
        **{name: _distinct(getattr(each, name) for each in statements) for name in listed},
    }


def assumes_disjoint(statement: Statement) -> bool:
    """Whether the guarantee is weaker for somebody who is in several of the merged releases."""
    return statement.parts[:1] not in ((), (ADDED,)) or EARLIER + DISJOINT in statement.parts


def _unasked(statement: Statement) -> bool:
    """Up to 0.3.0, a merge gave its parts' largest figures without being told `disjoint`."""
    return statement.parts[:1] not in ((), (ADDED,), (DISJOINT,))


def _figures(parts: Sequence[Constituent], disjoint: bool) -> list[float | None]:
    """ε, δ and ρ, rounded up."""
    columns = list(zip(*(_costs(part, disjoint) for part in parts), strict=True))
    epsilon, delta, rho = (
        None if None in column else rounded((max if disjoint else sum)(column), DIGITS, up=True)
        for column in columns
    )
    if all(part.statement.rho is None for part in parts):
        rho = None
    if epsilon is None and rho is None:
        raise InputError(
            "One release has only rho and another only epsilon and delta, so they share no "
            "guarantee. Merge only releases with one kind of budget."
        )
    if (delta or 0) >= 1 or max(epsilon or 0, rho or 0) > MAX_AMOUNT**2:
        reason = "a delta of 1 or more" if (delta or 0) >= 1 else "a figure too large to save"
        remedy = "" if disjoint else ", or set disjoint=True (--disjoint) if nobody is in two"
        raise InputError(
            f"These releases' budgets come to {reason}, which guarantees nothing. "
            f"Merge fewer of them{remedy}."
        )
    return [float(figure) if figure else None for figure in (epsilon, delta, rho)]


def _costs(part: Constituent, disjoint: bool) -> list[Fraction | None]:
    """A part's ε, δ and ρ, as the decimals that it states, with None for one that does not hold."""
    statement = part.statement
    epsilon, delta, rho = (
        Fraction(str(figure)) if figure else None
        for figure in (statement.epsilon, statement.delta, statement.rho)
    )
    if epsilon is not None and delta is None:
        delta, rho = Fraction(0), rho or epsilon**2 / 2
    # No release inside such a merge has more than the figures that it states.
    times = part.releases if _unasked(statement) and not disjoint else 1
    return [None if cost is None else times * cost for cost in (epsilon, delta, rho)]


def _described(statement: Statement) -> list[str]:
    if not statement.parts:
        ledger = "no ledger" if statement.ledger is None else statement.ledger.name
        return [f"{PART}{statement.guarantee}, charged to {ledger}."]
    # The new figures rest on the new merge's word alone, where the earlier one was given none.
    lines = statement.parts[1:] if _unasked(statement) else statement.parts
    return [line if line.startswith(PART) else _prefixed(EARLIER, line) for line in lines]


def _prefixed(prefix: str, line: str) -> str:
    return prefix + line.removeprefix(prefix)


def _distinct(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain(*lists)))
