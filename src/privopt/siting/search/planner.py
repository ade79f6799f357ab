"""From a checked problem to a choice of sites: pick the search, and try for a proof."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.siting.optimism import Trial, try_again
from privopt.siting.search import capacitated
from privopt.siting.search.continuous import adjust, place
from privopt.siting.search.discrete import CostTable, choose, prove
from privopt.siting.search.geometry import inside
from privopt.siting.search.problem import Problem
from privopt.siting.summary import Summary

# A proof is tried unasked up to the first size, and on request up to the second. Pairs are points
# times sites. Choices, the ways to pick k candidates, matter only under capacities.
PROOF_PAIRS = (1_000_000, 20_000_000)
PROOF_CHOICES = (1_000, 3_000_000)
UNASKED_SECONDS = 2.0


@dataclass(frozen=True, repr=False)
class Choice:
    """New sites in user coordinates, and their rows in any list of candidates."""

    sites: Floats
    chosen: Ints | None
    optimal: bool
    trial: Trial | None


def search(summary: Summary, problem: Problem, counts: list[int]) -> Iterator[Choice]:
    """A choice for each of the ascending numbers of new sites, each begun from the one before."""
    for k in counts:
        problem.check_count(k)
    rng = np.random.default_rng(problem.seed)
    if problem.candidates is None:
        sites = problem.points[:0]
        for k in counts:
            sites = _place(problem, k, sites, rng)
            trial = try_again(summary, partial(_place_again, problem, sites))
            yield Choice(inside(problem.domain, sites), None, False, trial)
        return
    seconds = {k: _time_for_proof(problem, len(problem.candidates), k) for k in counts}
    table, chosen = CostTable.of_candidates(problem, problem.candidates), np.empty(0, np.int64)
    for k in counts:
        chosen, optimal = _choose(problem, table, k, chosen, seconds[k], rng)
        chosen = np.sort(chosen)
        trial = try_again(summary, partial(_choose_again, problem, table, chosen))
        yield Choice(problem.candidates[chosen], chosen, optimal, trial)


def _place_again(problem: Problem, sites: Floats, shares: Floats) -> Floats:
    moved = adjust(replace(problem, shares=shares), sites, np.random.default_rng(problem.seed))
    return np.vstack([problem.domain.unembed(moved), problem.existing])


def _choose_again(problem: Problem, table: CostTable, chosen: Ints, shares: Floats) -> Floats:
    assert problem.candidates is not None
    rng = np.random.default_rng(problem.seed)
    again = choose(replace(table, shares=shares), len(chosen), chosen, rng, work=0)
    return np.vstack([problem.candidates[again], problem.existing])


def _time_for_proof(problem: Problem, offered: int, k: int) -> float:
    pairs = (offered + len(problem.existing)) * len(problem.points)
    choices = math.comb(offered, k) if problem.has_capacities else 0
    if problem.exact is None and pairs <= PROOF_PAIRS[0] and choices <= PROOF_CHOICES[0]:
        return min(UNASKED_SECONDS, problem.time_limit)
    if not problem.exact:
        return 0.0
    if pairs > PROOF_PAIRS[1]:
        limit = f"{PROOF_PAIRS[1] // len(problem.points):,} candidate and existing sites here"
    elif choices > PROOF_CHOICES[1]:
        limit = f"{PROOF_CHOICES[1]:,} ways to pick k candidates with capacities"
    else:
        return problem.time_limit
    raise InputError(f"exact=True takes at most {limit}. Shorten the list, or leave exact out.")


def _place(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    sites = place(problem, k, start, rng)
    if not problem.has_capacities or not capacitated.assign_places(problem, sites).prices.any():
        return sites
    starts = [sites, np.vstack([start, sites[len(start) :]])] if len(start) else [sites]
    return capacitated.search_places(problem, starts, rng)


def _choose(
    problem: Problem,
    table: CostTable,
    k: int,
    start: Ints,
    seconds: float,
    rng: np.random.Generator,
) -> tuple[Ints, bool]:
    if k == table.offered:
        return np.arange(k), True
    chosen = choose(table, k, start, rng)
    if not problem.has_capacities:
        return prove(table, chosen, seconds) if seconds else (chosen, False)
    limits = np.append(problem.capacity, problem.existing_capacity)
    options = capacitated.CapacitatedTable(table.costs, table.shares, limits, table.offered)
    nested = np.append(start, np.setdiff1d(chosen, start))[:k]
    chosen = options.search([chosen, nested] if len(start) else [chosen], rng)
    return (
        capacitated.prove_with_capacities(options, chosen, seconds) if seconds else (chosen, False)
    )
