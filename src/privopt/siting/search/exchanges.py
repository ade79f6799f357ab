"""Local search under any goals: open, close or exchange one site at a time, and shake.

Each step reads the whole table, so for a plain choice of k sites `discrete` is far quicker.
"""

import time

import numpy as np

from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.siting.search.goals import ABSOLUTE, Goals, is_better, slack

MAX_SHAKES = 60
LARGEST_SHAKE = 4
# Entries of the table that the shakes may read: about a second.
WORK = 3e8
# Under capacities an exchange is known only by a bound, so this many are tried at each step,
# which then takes about as long as this many readings of the table.
TRIALS = 12
READINGS_WITH_CAPACITIES = 100


def improve(
    goals: Goals, start: Ints, rng: np.random.Generator, deadline: float, work: float
) -> Ints:
    """A choice no worse than `start`. The deadline holds once the limits and floors are met."""
    chosen, best, _ = _descend(goals, start, deadline, frugal=True)
    per_step = goals.table.costs.size * (
        READINGS_WITH_CAPACITIES if goals.has_capacities else len(best)
    )
    for shake in range(MAX_SHAKES):
        closed = np.setdiff1d(np.arange(goals.table.offered), chosen)
        if work <= 0 or time.monotonic() > deadline:
            break
        count = 1 + shake // 2 % LARGEST_SHAKE
        opened = rng.permutation(closed)[: rng.integers(1, count + 1)]
        trial = np.append(rng.permutation(chosen)[count:], opened)
        trial, levels, steps = _descend(goals, trial, deadline, frugal=bool(shake % 2))
        work -= steps * per_step
        if is_better(levels, best):
            chosen, best = trial, levels
    return chosen


def _descend(
    goals: Goals, chosen: Ints, deadline: float, *, frugal: bool
) -> tuple[Ints, list[float], int]:
    """If `frugal`, sites are first opened by their gain for each unit of their price."""
    now, trials = goals.levels(chosen), TRIALS if goals.has_capacities else 1
    prices = np.append(np.maximum(goals.prices, 1e-9), 1.0)
    steps = 0
    # The first two levels are the breaches of the limits and the floors. See `Goals.levels`.
    while (
        time.monotonic() < deadline or max(now[:2]) > ABSOLUTE or goals.turned_away(chosen) > 1e-9
    ):
        steps += 1
        after = goals.exchanges(chosen)
        possible = np.ones(after[0].shape, np.bool_)
        possible[:, chosen] = False
        moves = _best_moves(after, possible, trials)
        if frugal:
            gains = [(level[-1:] - level[-1, -1]) / prices for level in after]
            moves[:0] = [(len(chosen), row) for _, row in _best_moves(gains, possible[-1:], 1)]
        for slot, row in moves:
            trial = np.append(chosen[np.arange(len(chosen)) != slot], row)
            trial = trial[trial < goals.table.offered]
            if is_better(levels := goals.levels(trial), now):
                chosen, now = trial, levels
                break
        else:
            break
    return chosen, now, steps


def _best_moves(levels: list[Floats], possible: Flags, count: int) -> list[tuple[int, int]]:
    """Up to `count` moves, the best first, that beat the last one, which is to do nothing."""
    left, moves = np.flatnonzero(possible), list[tuple[int, int]]()
    while len(moves) < count:
        best = left
        for level in levels:
            values = level.flat[best]
            best = best[values <= values.min() + slack(values.min())]
        if best[-1] == left[-1]:
            break
        moves.append(divmod(int(best[0]), possible.shape[1]))
        left = left[left != best[0]]
    return moves
