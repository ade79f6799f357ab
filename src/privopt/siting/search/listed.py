"""Choosing among listed sites: a local search, then the integer program, or else a refusal."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.siting.search.capacitated import CapacitatedTable
from privopt.siting.search.discrete import CostTable, choose, just_below
from privopt.siting.search.exchanges import WORK, improve
from privopt.siting.search.goals import ABSOLUTE, Goals
from privopt.siting.search.problem import EVERYONE, Problem

# A proof is tried unasked up to the first size, and on request up to the second. Pairs are points
# times sites. Choices, the ways to pick as many sites, matter only under capacities.
PROOF_PAIRS = (1_000_000, 20_000_000)
PROOF_CHOICES = 1_000
UNASKED_SECONDS = 2.0

# From goals and a choice to a choice no worse, and whether that is proven best.
Solver = Callable[[Goals, Ints], tuple[Ints, bool]]


def check_size(problem: Problem) -> None:
    if problem.exact and _pairs(problem) > PROOF_PAIRS[1]:
        raise InputError(
            f"exact=True takes at most {PROOF_PAIRS[1] // len(problem.points):,} candidate and "
            "existing sites here. Shorten the list, or leave exact out."
        )


def solve(
    problem: Problem, table: CostTable, k: int | None, start: Ints, rng: np.random.Generator
) -> tuple[Ints, bool]:
    """The rows to open, no worse than those for a smaller k, and whether they are proven best."""
    goals, count = Goals.of(problem, table, k, problem.shares), _count(problem, k)
    exchange = partial(_exchange, rng, time.monotonic() + problem.time_limit, WORK)
    chosen = start if count is None else _best_count(problem, table, count, start, rng)
    if not _is_plain(problem, table, k):
        starts = [chosen] if count is None or not len(start) else [chosen, start]
        chosen = min((_pursue(goals, each, exchange)[0] for each in starts), key=goals.standing)
        if not goals.allow(chosen):
            chosen = _allowed(problem, goals, chosen, k)
            exchange = partial(_exchange, rng, time.monotonic() + problem.time_limit, WORK)
            chosen = _pursue(goals, chosen, exchange)[0]
    if count == table.offered:
        return chosen, True
    if not (seconds := _time_for_proof(problem, math.comb(table.offered, len(chosen)))):
        return chosen, False
    return _pursue(goals, chosen, partial(_prove, time.monotonic() + seconds))


def adjust(problem: Problem, table: CostTable, k: int | None, chosen: Ints, shares: Floats) -> Ints:
    """A short search, without capacities, from a choice that was made for much the same people."""
    rng, unlimited = np.random.default_rng(problem.seed), problem.without_capacities()
    if _is_plain(unlimited, table, k):
        return choose(replace(table.bridged, shares=shares), len(chosen), chosen, rng, work=0)
    goals = Goals.of(unlimited, table, k, shares)
    exchange = partial(_exchange, rng, time.monotonic() + problem.time_limit, 0.0)
    return _pursue(goals, chosen, exchange)[0]


def _pairs(problem: Problem) -> int:
    return len(problem.listed) * len(problem.points)


def _count(problem: Problem, k: int | None) -> int | None:
    """How many of the offered rows are to be open, unless a budget or a target decides."""
    close = problem.rules.close
    if problem.rules.k_is_a_limit:
        return None
    return (k or 0) + (len(problem.existing) - close if close else 0)


def _is_plain(problem: Problem, table: CostTable, k: int | None) -> bool:
    """Whether any choice of the right size is allowed, so that `_best_count` needs no help."""
    rules, (reachable, _, gaps) = problem.rules, table.reach
    if rules.k_is_a_limit or rules.floors or (rules.close and k):
        return False
    if not problem.has_capacities:
        return not gaps or table.objective.radius is not None
    return (
        bool(reachable.all())
        and not gaps
        and _can_hold_everyone(problem, table, _count(problem, k))
    )


def _can_hold_everyone(problem: Problem, table: CostTable, count: int | None) -> bool:
    largest = np.argsort(-problem.limits[: table.offered])[:count]
    return (
        table.objective.is_mean_distance and problem.limits[table.rows(largest)].sum() >= EVERYONE
    )


def _best_count(
    problem: Problem, table: CostTable, count: int, start: Ints, rng: np.random.Generator
) -> Ints:
    """The quick searches, which know only how many rows to open and what each can hold."""
    if count == table.offered:
        return np.arange(count)
    chosen = choose(table.bridged, count, start, rng)
    if not problem.has_capacities or not _can_hold_everyone(problem, table, count):
        return chosen
    options = CapacitatedTable(table.bridged.costs, table.shares, problem.limits, table.offered)
    nested = np.append(start, np.setdiff1d(chosen, start))[:count]
    return options.search([chosen, nested] if len(start) else [chosen], rng)


def _exchange(
    rng: np.random.Generator, deadline: float, work: float, goals: Goals, chosen: Ints
) -> tuple[Ints, bool]:
    return improve(goals, chosen, rng, deadline, work), False


def _prove(deadline: float, goals: Goals, chosen: Ints) -> tuple[Ints, bool]:
    from privopt.siting.search.model import best_choice

    return best_choice(goals, chosen, deadline)


def _pursue(goals: Goals, chosen: Ints, solver: Solver) -> tuple[Ints, bool]:
    """Run the solver. A quantile is shortened by covering more people just inside it, in turns."""
    if goals.table.objective.quantile is None:
        return solver(goals, chosen)
    while True:
        before = goals.standing(chosen)[:3]
        trial, proven = solver(goals.within(just_below(before[2])), chosen)
        if (after := goals.standing(trial)[:3]) >= before:
            return trial if after == before else chosen, proven
        chosen = trial


def _time_for_proof(problem: Problem, choices: int) -> float:
    if problem.exact is not None:
        return problem.time_limit if problem.exact else 0.0
    if _pairs(problem) > PROOF_PAIRS[0] or (problem.has_capacities and choices > PROOF_CHOICES):
        return 0.0
    return min(UNASKED_SECONDS, problem.time_limit)


def _allowed(problem: Problem, goals: Goals, chosen: Ints, k: int | None) -> Ints:
    """A choice that meets the floors and has room for everybody, which local search has missed."""
    proven = False
    if problem.exact is not False and _pairs(problem) <= PROOF_PAIRS[1]:
        needs = replace(goals, ranked=[each for each in (goals.unreached, goals.unserved) if each])
        chosen, proven = _prove(time.monotonic() + problem.time_limit, needs, chosen)
    if goals.allow(chosen):
        return chosen
    verdict = (
        "No plan meets the request" if proven else "The search found no plan that meets the request"
    )
    raise InputError(f"{verdict}. {_shortfall(problem, goals, chosen, k)}")


def _shortfall(problem: Problem, goals: Goals, chosen: Ints, k: int | None) -> str:
    """What the nearest choice lacks, and what would help."""
    rules, candidates = problem.rules, len(problem.candidate_names)
    # Shares are rounded down, so that they can be asked for.
    misses = [
        f"covers {math.floor(1000 * share) / 10:g}% of {floor.label}, not {100 * floor.share:g}%"
        for floor, loss in goals.floors
        if (share := 1 - loss.of(chosen) + ABSOLUTE) < floor.share
    ]
    people = max(round(goals.turned_away(chosen) * problem.people), 1)
    lack = (
        " and ".join(misses) or f"has no room for about {people:,} people who can reach its sites"
    )
    remedies = {
        "ask for a lower share": misses,
        "widen the radius": misses,
        "raise k": k is not None and (chosen < candidates).sum() == k < candidates,
        "raise the budget": rules.budget,
        "raise the capacities": problem.has_capacities,
        "close fewer sites": rules.close,
    }
    helpful = ", ".join(remedy for remedy, applies in remedies.items() if applies)
    return f"The nearest {lack}. {helpful.capitalize()} or add candidates."
