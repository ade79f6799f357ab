"""Local search among candidates: exchange an open site for a closed one while that gains.

One pass over the points prices a candidate against every open site at once, from each point's
nearest and second nearest (after Schubert and Rousseeuw's FasterPAM). Runs of points that are all
too far from the candidate are skipped. Random exchanges then shake the result out of local optima.
"""

import numpy as np

from privopt.arrays import Floats, Ints, Singles, kernel
from privopt.cluster.siting.table import Table

RUN = 32
MAX_SHAKES = 200
LARGEST_SHAKE = 5
# Exchanges that gain less than this share of the cost may be rounding errors.
LEAST_GAIN = 1e-9
MAX_PASSES = 100
# Under coverage, distance breaks ties. It steers across plateaus, and gives spare sites a use.
TIE_BREAK = 1e-6


class SwapSearch:
    def __init__(self, table: Table, rng: np.random.Generator) -> None:
        self._costs, self._shares, self._rng = table.costs[: table.offered], table.shares, rng
        self._fallback = table.fallback()
        self._worst = float(self._fallback.max()) or 1.0
        self._floors = np.minimum.reduceat(self._costs, range(0, len(self._shares), RUN), axis=1)

    def served(self, chosen: Ints) -> Floats:
        """Each point's cost to its nearest open site."""
        return np.minimum(self._costs[chosen].min(axis=0), self._fallback, dtype=np.float64)

    def filled(self, start: Ints, k: int) -> Ints:
        """`start`, with other candidates drawn at random to make k."""
        closed = np.ones(len(self._costs), np.bool_)
        closed[start] = False
        return np.append(start, self._rng.choice(np.flatnonzero(closed), k - len(start), False))

    def improve(self, chosen: Ints, radius: float | None, work: float) -> Ints:
        """Lower the mean cost or, given a radius, the share beyond it.

        Shaking stops once about `work` entries of the table have been read.
        """
        k = len(chosen)
        largest = min(LARGEST_SHAKE, k, len(self._costs) - k)
        best, chosen, _ = self._descend(chosen.copy(), radius)
        for shake in range(MAX_SHAKES if k > 1 and largest else 0):
            if work <= 0:
                break
            count = 1 + shake % largest
            trial = self.filled(self._rng.permutation(chosen), k + count)[count:]
            cost, trial, spent = self._descend(trial, radius)
            work -= spent
            if cost < best:
                best, chosen = cost, trial
        return chosen

    def _descend(self, chosen: Ints, radius: float | None) -> tuple[float, Ints, int]:
        slope, step = (1.0, np.inf) if radius is None else (TIE_BREAK / self._worst, radius)
        order = self._rng.permutation(len(self._costs))
        cost, spent = _descend(
            self._costs, self._floors, self._fallback, self._shares, chosen, order, slope, step
        )
        return cost, chosen, spent


@kernel
def _descend(
    costs: Singles,
    floors: Singles,
    fallback: Singles,
    shares: Floats,
    chosen: Ints,
    order: Ints,
    slope: float,
    step: float,
) -> tuple[float, int]:
    """Exchange sites in `chosen`, in place, and return the total score and the entries read.

    A cost x scores slope · x, plus 1 if it is above `step`. Slot k stands for the fallback.
    """
    offered, count = costs.shape
    k = len(chosen)
    nearest, runner_up = np.zeros(count, np.uint32), np.zeros(count, np.uint32)
    least, second = np.empty(count, np.float32), np.empty(count, np.float32)
    ceilings = np.empty(floors.shape[1], np.float32)
    losses, changes = np.empty(k + 1), np.empty(k + 1)
    changed, total, spent, idle = 0, 0.0, 0, 0  # Every point starts in slot 0, so all are ranked.
    for turn in range(MAX_PASSES * offered):
        if changed >= 0:
            total = 0.0
            losses.fill(0.0)
            ceilings.fill(0.0)
            for row in range(count):
                first, last = changed, changed + 1
                if nearest[row] == changed or runner_up[row] == changed:
                    first, last = 0, k
                    nearest[row] = runner_up[row] = k
                    least[row] = second[row] = fallback[row]
                for slot in range(first, last):
                    cost = costs[chosen[slot], row]
                    if cost < least[row]:
                        runner_up[row], second[row] = nearest[row], least[row]
                        nearest[row], least[row] = slot, cost
                    elif cost < second[row]:
                        runner_up[row], second[row] = slot, cost
                now = slope * least[row] + (least[row] > step)
                total += shares[row] * now
                losses[nearest[row]] += shares[row] * (
                    slope * second[row] + (second[row] > step) - now
                )
                ceilings[row // RUN] = max(ceilings[row // RUN], second[row])
                spent += 4 + last - first
            changed, idle = -1, 0
        idle += 1
        if idle > offered:
            break
        candidate, gain = order[turn % offered], 0.0
        for slot in range(k + 1):
            changes[slot] = losses[slot]
        for run in range(len(ceilings)):
            if floors[candidate, run] >= ceilings[run]:
                continue
            spent += RUN
            for row in range(run * RUN, min(count, (run + 1) * RUN)):
                cost = costs[candidate, row]
                if cost < second[row]:
                    kept = max(cost, least[row])
                    gain += shares[row] * (slope * (kept - cost) + (cost <= step < kept))
                    changes[nearest[row]] -= shares[row] * (
                        slope * (np.float64(second[row]) - kept) + (kept <= step < second[row])
                    )
        spent += k + len(ceilings)
        closing, is_open = 0, False
        for slot in range(k):
            is_open |= chosen[slot] == candidate
            if changes[slot] < changes[closing]:
                closing = slot
        if not is_open and changes[closing] - gain < -LEAST_GAIN * total - 1e-13 * losses[closing]:
            chosen[closing], changed = candidate, closing
    return total, spent
