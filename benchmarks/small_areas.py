"""Counts of people in small squares under pure ε: a coreset beside PrivTree and an adaptive grid.

Both peers are written from their papers, with the papers' constants. They are given the number of
people for nothing, and a negative answer of theirs is raised to 0.
"""

import argparse

import numpy as np
import protocol
from scipy.spatial import cKDTree

import privopt as po

SETS = "uber_nyc,airbnb_nyc,houston_crime"
EPSILONS = (1, 0.1)
SIDES = (0.3, 3)  # In kilometres.
DEEPEST = 30  # A crowd at one exact place would be split until its cell had no area.
QUADRANTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def privtree(data, epsilon, rng):
    """Zhang, Xiao and Xie (2016). Half of ε draws a quadtree, and half counts its leaves."""
    scale = (2 * 4 - 1) / (4 - 1) / (epsilon / 2)
    decay = scale * np.log(4)
    points, cells = data.points, np.zeros(len(data.points), int)
    lower, side = data.domain.lower[None], data.domain.upper - data.domain.lower
    leaves = []
    while len(lower):
        counts = np.bincount(cells, minlength=len(lower))
        biased = np.maximum(counts - len(leaves) * decay, -decay)
        split = (rng.laplace(biased, scale) > 0) & (len(leaves) < DEEPEST)
        leaves.append((lower[~split], lower[~split] + side, counts[~split]))
        points, cells, side = points[split[cells]], cells[split[cells]], side / 2
        cells = 4 * (split.cumsum() - 1)[cells] + (points >= lower[cells] + side) @ [2, 1]
        lower = (lower[split, None] + QUADRANTS * side).reshape(-1, 2)
    lower, upper, counts = map(np.concatenate, zip(*leaves, strict=True))
    return lower, upper, rng.laplace(counts, 2 / epsilon)


def adaptive_grid(data, epsilon, rng):
    """Qardaji, Yang and Li (2013). Two levels, each for half of ε, made consistent."""
    origin, scale = data.domain.lower, 2 / epsilon
    steps = max(10, int(np.ceil(np.sqrt(len(data.points) * epsilon / 10) / 4)))
    side = (data.domain.upper - origin) / steps
    places = ((data.points - origin) / side).clip(0, steps - 1e-9)
    cells = places.astype(int) @ [steps, 1]
    coarse = rng.laplace(np.bincount(cells, minlength=steps**2), scale)

    parts = np.ceil(np.sqrt(np.maximum(coarse / scale / 5, 1))).astype(int)
    firsts, parents = np.cumsum(parts**2) - parts**2, np.arange(steps**2).repeat(parts**2)
    rows, columns = (places % 1 * parts[cells, None]).astype(int).T
    counts = np.bincount(firsts[cells] + rows * parts[cells] + columns, minlength=len(parents))
    fine = rng.laplace(counts, scale)
    fine += ((coarse - np.bincount(parents, fine)) / (parts**2 + 1))[parents]

    inner = np.column_stack(np.divmod(np.arange(len(fine)) - firsts[parents], parts[parents]))
    sides = side / parts[parents, None]
    lower = origin + np.column_stack(np.divmod(parents, steps)) * side + inner * sides
    return lower, lower + sides, fine


def spread_evenly(cells, squares):
    lower, upper, counts = cells
    densities, answers = counts / (upper - lower).prod(axis=1), []
    for low, high in squares:
        near = (lower[:, 0] < high[0]) & (upper[:, 0] > low[0])
        common = np.minimum(upper[near], high) - np.maximum(lower[near], low)
        answers.append(max(densities[near] @ common.clip(0).prod(axis=1), 0))
    return answers


def answers(data, epsilon, squares, seed):
    with po.testing.seeded_noise(seed):
        released = po.coreset(data.points, domain=data.domain, epsilon=epsilon)
    rng = np.random.default_rng(seed)
    return [
        [released.within(po.Box(*square)).people.value for square in squares],
        *(spread_evenly(peer(data, epsilon, rng), squares) for peer in (privtree, adaptive_grid)),
    ]


def draw_squares(tree, side, count, rng):
    """(count, 2, 2) corners of squares that each hold a random person, and their true counts."""
    middles = rng.choice(tree.data, count) + rng.uniform(-side / 2, side / 2, (count, 2))
    people = tree.query_ball_point(middles, side / 2, p=np.inf, return_length=True)
    return np.stack([middles - side / 2, middles + side / 2], axis=1), people


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds manifest.json and the Parquet files")
    parser.add_argument("--sets", default=SETS, help="geographic sets, separated by commas")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--squares", type=int, default=100, help="of each size, new in each run")
    options = parser.parse_args()

    print("| Data | ε | Side | Coreset | PrivTree | Adaptive grid |\n|---|--:|--:|--:|--:|--:|")
    wins = []
    for name in options.sets.split(","):
        data, rng = protocol.load(options.folder, name), np.random.default_rng(0)
        tree = cKDTree(data.points)
        for epsilon in EPSILONS:
            errors = []
            for seed in range(options.runs):
                drawn = [draw_squares(tree, side, options.squares, rng) for side in SIDES]
                squares, people = map(np.concatenate, zip(*drawn, strict=True))
                errors.append(np.abs(answers(data, epsilon, squares, seed) / people - 1))
            by_side = np.reshape(errors, (options.runs, 3, len(SIDES), -1))
            for side, medians in zip(SIDES, np.median(by_side, axis=(0, 3)).T, strict=True):
                wins.append(medians[0] < medians[1:].min())
                figures = " | ".join(f"{median:.2%}" for median in medians)
                print(f"| {name} | {epsilon} | {side} km | {figures} |", flush=True)
    print(f"The coreset has the least median relative error in {sum(wins)} of {len(wins)}.")


if __name__ == "__main__":
    main()
