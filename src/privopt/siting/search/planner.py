"""From a checked problem to a choice of sites, and the reruns that measure its optimism."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.siting.optimism import Trial, perturbed_solves
from privopt.siting.search import capacitated, listed
from privopt.siting.search.continuous import adjust, place
from privopt.siting.search.discrete import CostTable
from privopt.siting.search.geometry import inside
from privopt.siting.search.problem import Problem
from privopt.siting.summary import Summary


@dataclass(frozen=True, repr=False)
class Choice:
    """New sites in user coordinates, and their rows in the candidates unless they stand anywhere.

    kept: the rows of the existing sites that stay open.
    spent: the new sites' opening costs in all, if they have any.
    """

    sites: Floats
    chosen: Ints | None
    optimal: bool
    trial: Trial | None
    kept: Ints
    spent: float | None = None


def search(summary: Summary, problem: Problem, counts: Sequence[int | None]) -> Iterator[Choice]:
    """A choice for each of the ascending numbers of new sites, each begun from the one before.

    A number may be None if the problem's rules settle it.
    """
    for k in counts:
        problem.check_count(k)
    rng = np.random.default_rng(problem.seed)
    if problem.candidates is None and not problem.rules.close:
        sites = problem.points[:0]
        for k in counts:
            assert k is not None
            sites = _place(problem, k, sites, rng)
            trial = perturbed_solves(summary, partial(_place_again, problem, sites))
            kept = np.arange(len(problem.existing))
            yield Choice(inside(problem.domain, sites), None, False, trial, kept)
        return
    listed.check_size(problem)
    table, opened = CostTable.of_lists(problem), np.empty(0, np.int64)
    candidates, costs = len(problem.candidate_names), problem.rules.costs
    for k in counts:
        opened, optimal = listed.solve(problem, table, k, opened, rng)
        trial = perturbed_solves(summary, partial(_choose_again, problem, table, k, opened))
        rows = _open_rows(problem, table, opened)
        chosen, kept = rows[rows < candidates], rows[rows >= candidates] - candidates
        spent = None if costs is None else math.fsum(costs[chosen])
        yield Choice(problem.listed[chosen], chosen, optimal, trial, kept, spent)


def _place(problem: Problem, k: int, start: Floats, rng: np.random.Generator) -> Floats:
    sites = place(problem, k, start, rng)
    if not problem.has_capacities or not capacitated.assign_places(problem, sites).prices.any():
        return sites
    starts = [sites, np.vstack([start, sites[len(start) :]])] if len(start) else [sites]
    return capacitated.search_places(problem, starts, rng)


def _place_again(problem: Problem, sites: Floats, shares: Floats) -> Floats:
    moved = adjust(replace(problem, shares=shares), sites, np.random.default_rng(problem.seed))
    return np.vstack([problem.domain.unembed(moved), problem.existing])


def _choose_again(
    problem: Problem, table: CostTable, k: int | None, opened: Ints, shares: Floats
) -> Floats:
    again = listed.adjust(problem, table, k, opened, shares)
    return problem.listed[_open_rows(problem, table, again)]


def _open_rows(problem: Problem, table: CostTable, opened: Ints) -> Ints:
    """Rows of the listed sites. In the table, one row may stand for all that are held open."""
    return np.append(np.sort(opened), np.arange(table.offered, len(problem.listed)))
