"""One coreset from several, by parallel composition.

If each person is in at most one of the releases, and nobody's presence decides where another goes,
then adding or removing a person changes one release's input alone. So the releases together have
the weakest of their guarantees, and merging only processes them further.
"""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain
from os import PathLike, fspath
from pkgutil import resolve_name

from privopt.cluster.coreset import Coreset
from privopt.cluster.merging.parts import as_pool
from privopt.cluster.merging.pool import Pool
from privopt.errors import InputError
from privopt.privacy.budget import rounded
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath

# Pools are reduced this many at a time, which bounds the memory for any number of releases.
BATCH = 16
IN_A_PART = "In one part or more: "
DISJOINT = (
    "Releases about disjoint people, on the word of whoever merged them. "
    "For somebody who is in several, their privacy losses add up."
)


def merge(releases: Iterable[Coreset | FilePath]) -> Coreset:
    """One coreset for all the people in several releases, at no privacy cost.

    releases: coresets, or their paths, with the same domain and columns. No person may be in two of
        them. That cannot be checked, and the statement says that it rests on your word.
    """
    if isinstance(releases, Coreset | str | PathLike):
        raise InputError("Give merge a list of releases, such as merge([north, south]).")
    levels: list[list[Pool]] = [[]]
    statements: list[Statement] = []
    seen: set[int] = set()
    domain = columns = None
    for number, given in enumerate(releases, 1):
        name, release = _named(given, number)
        domain, columns = domain or release.domain, columns or release.columns
        if release.domain != domain:
            raise InputError(f"{name} has another domain. Merge only releases with the same one.")
        if release.columns and _folded(release.columns) != _folded(columns or ()):
            raise InputError(
                f"{name} has the columns {release.columns}, not {columns}. "
                "Merge only releases with the same columns, in the same order."
            )
        if release.statement.local:
            raise InputError(
                f"{name} is from the local model, which does not hide who took part. "
                "Give all the reports to one server instead of merging."
            )
        pool = as_pool(release.summary)
        if not seen.isdisjoint(pool.origins.tolist()):
            raise InputError(
                f"{name} holds the same release or stream as an earlier one, so its people would "
                "count twice. Leave one of them out."
            )
        seen.update(pool.origins.tolist())
        statements.append(release.statement)
        _push(levels, pool)
    if not statements:
        raise InputError("There is nothing to merge. Give at least one release.")
    return Coreset(Pool.of(list(chain(*levels))).reduced(), _joint(statements), columns)


def _named(given: object, number: int) -> tuple[str, Coreset]:
    if isinstance(given, Coreset):
        return f"Release number {number}", given
    if not isinstance(given, str | PathLike):
        raise InputError("merge takes coresets, or the paths of saved ones.")
    # Loading lies above this layer, as it knows every kind of release.
    if not isinstance(loaded := resolve_name("privopt.loading:load")(given), Coreset):
        raise InputError(f"{given} is not a coreset, and only coresets can be merged.")
    return fspath(given), loaded


def _folded(columns: Sequence[str]) -> list[str]:
    return [name.strip().casefold() for name in columns]


def _push(levels: list[list[Pool]], pool: Pool) -> None:
    """Carry as in counting, so that a point is regrouped a logarithmic number of times."""
    for level in levels:
        level.append(pool)
        if len(level) < BATCH:
            return
        pool = Pool.of(level).reduced()
        level.clear()
    levels.append([pool])


def _joint(parts: Sequence[Statement]) -> Statement:
    """ε and δ hold if every part has them. ρ always does, as pure ε implies ρ = ε² / 2."""
    epsilons = [part.epsilon for part in parts if part.epsilon is not None]
    epsilon = max(epsilons) if len(epsilons) == len(parts) else None
    delta = rho = None
    if any(part.rho is not None for part in parts):
        rho = max(part.rho or _concentrated(part.epsilon) for part in parts)
        delta = None if epsilon is None else max(part.delta or 0.0 for part in parts)
    # Findings that differ only in their figures are given once.
    findings = {
        re.sub(r"[\d.,]+", "", finding): IN_A_PART + finding
        for part in parts
        for finding in (line.removeprefix(IN_A_PART) for line in part.findings)
    }
    return Statement(
        protects="\n".join(_distinct(part.protects.splitlines() for part in parts)),
        epsilon=epsilon,
        delta=delta,
        rho=rho,
        private=all(part.private for part in parts),
        steps=(),
        public=_distinct(part.public for part in parts),
        rules=_distinct(part.rules for part in parts),
        findings=tuple(findings.values()),
        parts=_distinct([[DISJOINT], *(part.parts or [_described(part)] for part in parts)]),
        per_period=any(part.per_period for part in parts),
    )


def _concentrated(epsilon: float | None) -> float:
    return float(rounded(Fraction(str(epsilon)) ** 2 / 2, 9, up=True))


def _described(part: Statement) -> str:
    ledger = "no ledger" if part.ledger is None else part.ledger.name
    return f"One or more with {part.guarantee}, charged to {ledger}."


def _distinct(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain(*lists)))
