"""One weighted solver for k-median (power 1) and k-means (power 2). It sees only released points.

Each restart seeds by distance sampling and descends by Lloyd or Weiszfeld steps. It then swaps
sites in batches: open some where the cost is high, descend, close as many of the least useful, and
descend again, keeping the result if it is better (after Fritzke, "Breathing K-Means").
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privopt.numerics.arrays import Floats, Ints, Labels, Singles
from privopt.numerics.compiling import kernel
from privopt.numerics.nearest import TILE, as_columns, nearest
from privopt.numerics.threads import in_threads

# A descent stops when a step gains less than this share of the cost.
SEARCH_TOLERANCE = 3e-4
# The points that a rough search tries for each new site.
ROUGH_DRAWS = 3
MAX_STEPS = 200
# Lloyd and Weiszfeld steps still descend when stretched by less than 2, and get there sooner.
STRETCH = 1.6
LARGEST_SWAP = 6
# With no more sites than this, greedy swaps repeat themselves, so every fourth one is blind.
FEW_SITES = 12


@dataclass(frozen=True)
class Effort:
    """How hard to search: independent restarts, the swaps that each one tries, and the share of
    the cost that a step of the last descent must gain.

    A `rough` search draws fewer points for each new site, and has no descent after its swaps.
    """

    restarts: int = 4
    swaps: int = 12
    tolerance: float = 1e-6
    rough: bool = False


@dataclass(frozen=True)
class _Problem:
    columns: Floats
    weights: Floats
    power: int
    fixed: int
    effort: Effort

    @cached_property
    def tiles(self) -> Singles:
        """The columns as (tiles, axes, TILE), with zeros up to whole tiles and a multiple of 4."""
        dimension, count = self.columns.shape
        padded = np.zeros((dimension + -dimension % 4, count + -count % TILE), np.float32)
        padded[:dimension, :count] = self.columns
        return padded.reshape(len(padded), -1, TILE).swapaxes(0, 1).copy()

    def descend(self, sites: Floats, tolerance: float = SEARCH_TOLERANCE) -> tuple[float, Floats]:
        sites, tolerance = sites.copy(), max(tolerance, self.effort.tolerance)
        return _descend(self.columns, self.weights, sites, self.power, self.fixed, tolerance), sites

    def opened(
        self, sites: Floats, count: int, rng: np.random.Generator, greedy: bool = True
    ) -> Floats:
        if not count:
            return sites
        tries = ROUGH_DRAWS if self.effort.rough else 2 + int(np.log(len(sites) + count))
        draws = rng.random((count, tries if greedy else 1))
        costs = np.zeros(self.tiles.shape[0] * TILE, np.float32)
        costs[: len(self.weights)] = nearest(self.columns, sites)[1]
        weights = np.zeros(len(costs))
        weights[: len(self.weights)] = self.weights
        picks = _open_sites(self.tiles, weights, costs, not len(sites), self.power, draws)
        return np.vstack([sites, self.columns.T[picks]])


def solve_sites(
    points: Floats,
    weights: Floats,
    k: int,
    *,
    power: int,
    rng: np.random.Generator,
    effort: Effort = Effort(),
    fixed: Floats | None = None,
    start: Floats | None = None,
) -> Floats:
    """Place k new sites, as a (k, d) array, to minimise Σ weight · distance^power.

    `points` is (n, d) with n >= 1, and `weights` are non-negative. `fixed` sites serve people but
    do not move. The first restart begins from `start`, (at most k, d), when it is given.
    """
    if weights.max() <= 0:
        weights = np.ones(len(points))
    elif weights.min() <= 0:
        points, weights = points[weights > 0], weights[weights > 0]
    weights = weights / weights.sum()
    origin = weights @ points
    columns = as_columns(points)
    columns -= origin[:, None]
    size = float(max(columns.max(), -columns.min())) or 1.0
    columns /= size
    held, begun = (
        np.empty((0, points.shape[1])) if given is None else (given - origin) / size
        for given in (fixed, start)
    )
    problem = _Problem(columns, weights, power, len(held), effort)
    generators = rng.spawn(effort.restarts)

    def restart(index: int) -> tuple[float, Floats]:
        sites = np.vstack([held, begun if index == 0 else begun[:0]])
        sites = problem.opened(sites, len(held) + k - len(sites), generators[index])
        return _search(problem, sites, effort.swaps, generators[index])

    _, best = min(in_threads(restart, effort.restarts), key=lambda found: found[0])
    if not effort.rough:
        best = problem.descend(best, effort.tolerance)[1]
    return best[len(held) :] * size + origin


def _search(
    problem: _Problem, sites: Floats, swaps: int, rng: np.random.Generator
) -> tuple[float, Floats]:
    cost, sites = problem.descend(sites)
    largest = min(LARGEST_SWAP, 1 + (len(sites) - problem.fixed) // 4)
    for attempt in range(swaps):
        if attempt % 4 == 3 and len(sites) <= FEW_SITES:
            others = np.delete(sites, rng.integers(problem.fixed, len(sites)), axis=0)
            trial = problem.opened(others, 1, rng, greedy=False)
        else:
            count = largest - attempt % largest
            _, crowded = problem.descend(problem.opened(sites, count, rng), 10 * SEARCH_TOLERANCE)
            trial = _closed(problem, crowded, count)
        trial_cost, trial = problem.descend(trial)
        if trial_cost < cost:
            cost, sites = trial_cost, trial
    return cost, sites


def _closed(problem: _Problem, sites: Floats, count: int) -> Floats:
    """Drop the sites whose loss costs least, sparing each one's neighbour, which takes over."""
    labels, best, second = nearest(problem.columns, sites)
    extra = second - best if problem.power == 2 else np.sqrt(second) - np.sqrt(best)
    losses = np.bincount(labels, problem.weights * extra, len(sites))
    losses[: problem.fixed] = np.inf
    kept = np.ones(len(sites), np.bool_)
    for _ in range(count):
        closing = int(np.argmin(np.where(kept, losses, np.inf)))
        kept[closing] = False
        gaps = np.where(kept, ((sites - sites[closing]) ** 2).sum(axis=1), np.inf)
        losses[np.argmin(gaps)] += 1e30
    return sites[kept]


@kernel
def _open_sites(
    tiles: Singles, weights: Floats, costs: Singles, first: bool, power: int, draws: Floats
) -> Ints:
    """Pick a point for each row of `draws`: the best of a few drawn by their cost.

    `costs` are the squared distances to the sites so far. The `first` site is drawn by weight.
    """
    picks, tried = np.empty(len(draws), np.int64), np.empty(draws.shape[1], np.int64)
    lowered = np.empty((len(tried), len(costs)), np.float32)
    # Each lane has its own sum, so that the sums are vectorised.
    lanes, running = np.empty((len(tried), TILE)), np.empty(len(costs))
    for new in range(len(draws)):
        total = 0.0
        for row in range(len(costs)):
            each = np.float32(1) if first and new == 0 else costs[row]
            total += weights[row] * (each if power == 2 else np.sqrt(each))
            running[row] = total
        for draw in range(len(tried)):
            mark, pick, last = draws[new, draw] * total, 0, len(costs) - 1
            while pick < last:
                middle = (pick + last) // 2
                pick, last = (middle + 1, last) if running[middle] < mark else (pick, middle)
            tried[draw] = pick
            for row in range(TILE):
                lanes[draw, row] = 0
        for tile in range(len(tiles)):
            points, start = tiles[tile], tile * TILE
            so_far, people = costs[start:], weights[start:]
            for draw in range(len(tried)):
                home, at = tiles[tried[draw] // TILE], tried[draw] % TILE
                squares, sums = lowered[draw, start:], lanes[draw]
                for row in range(TILE):
                    squares[row] = 0
                for group in range(len(points) // 4):
                    axis = 4 * group
                    a, b = home[axis, at], home[axis + 1, at]
                    c, d = home[axis + 2, at], home[axis + 3, at]
                    for row in range(TILE):
                        p, q = points[axis, row] - a, points[axis + 1, row] - b
                        r, s = points[axis + 2, row] - c, points[axis + 3, row] - d
                        squares[row] += (p * p + q * q) + (r * r + s * s)
                for row in range(TILE):
                    square = squares[row] if squares[row] < so_far[row] else so_far[row]
                    squares[row] = square
                    sums[row] += people[row] * (square if power == 2 else np.sqrt(square))
        least, best = np.inf, 0
        for draw in range(len(tried)):
            cost = 0.0
            for row in range(TILE):
                cost += lanes[draw, row]
            if cost < least:
                least, best = cost, draw
        picks[new] = tried[best]
        for row in range(len(costs)):
            costs[row] = lowered[best, row]
    return picks


@kernel
def _descend(
    columns: Floats, weights: Floats, sites: Floats, power: int, fixed: int, tolerance: float
) -> float:
    """Move the sites after the first `fixed`, in place, and return their cost."""
    pulls, owners = weights.copy(), np.full(len(weights), -1, np.int32)
    sums = np.zeros((len(sites), len(columns) + 2))
    previous = cost = np.inf
    for _ in range(MAX_STEPS):
        labels, squares, _ = nearest(columns, sites)
        cost = 0.0
        for row in range(len(weights)):
            cost += weights[row] * (squares[row] if power == 2 else np.sqrt(squares[row]))
        settled, previous = previous - cost <= tolerance * cost, cost
        if power == 1:
            if settled:
                break
            # Weiszfeld's weights. The floor lets a site leave a point that it stands on.
            floor = max(cost * np.sqrt(tolerance), 1e-30)
            for row in range(len(weights)):
                pulls[row] = weights[row] / max(np.sqrt(squares[row]), floor)
            owners.fill(-1)
            sums.fill(0)
        _transfer(columns, pulls, labels, owners, sums)
        stretch = 1.0 if settled else STRETCH
        for site in range(fixed, len(sites)):
            mass = sums[site, -2]
            for axis in range(len(columns) if sums[site, -1] > 0 and mass > 0 else 0):
                sites[site, axis] += stretch * (sums[site, axis] / mass - sites[site, axis])
        if settled:
            break
    return cost


@kernel
def _transfer(columns: Floats, pulls: Floats, labels: Labels, owners: Labels, sums: Floats) -> None:
    """Move each point from its owner's sums to its label's. Few change, and the rest cost nothing.

    A site's sums are its points times their pulls, then the pulls, then the number of points.
    """
    dimension, count = columns.shape
    for row in range(count):
        if labels[row] != owners[row]:
            for site, sign in ((owners[row], -1.0), (labels[row], 1.0)):
                if site >= 0:
                    at, pull = np.uint32(site), sign * pulls[row]
                    for axis in range(dimension):
                        sums[at, axis] += pull * columns[axis, row]
                    sums[at, dimension] += pull
                    sums[at, dimension + 1] += sign
            owners[row] = labels[row]
