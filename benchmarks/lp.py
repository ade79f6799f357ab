"""Accuracy and speed of po.lp.solve.

    python benchmarks/lp.py FOLDER

FOLDER holds netlib/*.mps from the Netlib LP collection and setcover/scp41.txt from OR-Library.
"""

import sys
from itertools import product
from pathlib import Path

import highspy
import numpy as np
from scipy import sparse
from timing import seconds

import privopt as po

BUDGET = {"epsilon": 1, "delta": 1e-6}
DRAWS = 200
# Netlib's values. e226 includes its objective's constant.
OPTIMA = {
    "adlittle": 2.2549496316e05,
    "afiro": -4.6475314286e02,
    "boeing2": -3.1501872802e02,
    "capri": 2.6900129138e03,
    "e226": -1.1638929066e01,
    "forplan": -6.6421873953e02,
    "israel": -8.9664482186e05,
    "kb2": -1.7499001299e03,
    "recipe": -2.6661600000e02,
    "sc105": -5.2202061212e01,
    "sc50a": -6.4575077059e01,
    "share2b": -4.1573224074e02,
}


def plain(program):
    """HiGHS alone, with its own settings: the optimum."""
    highs, matrix = highspy.Highs(), program.A
    highs.setOptionValue("output_flag", False)
    width = len(program.c)
    highs.addVars(width, program.lower, program.upper)
    highs.changeColsCost(width, np.arange(width, dtype=np.int32), program.c)
    sides = program.row_lower, program.row_upper
    highs.addRows(len(sides[0]), *sides, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    if program.maximize:
        highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    highs.run()
    return program.c @ np.array(highs.getSolution().col_value)


def excess(program, x):
    """By how much each inequality is violated."""
    values = program.A @ x
    return np.maximum(values - program.row_upper, program.row_lower - values)[program.inequalities]


def objective(program, part):
    return po.lp.solve(program, private=part, public_constant=True, **BUDGET).objective


def netlib(folder):
    print("Netlib. Gap: the largest relative one at sensitivity 1e-12, over private inequality")
    print(f"sides, all sides, and costs. Then {DRAWS} draws with inequality sides at 1: how many")
    print("were solved / violate a true inequality by any amount. With floors, the public bounds")
    print("are the values less 1% in size, on the safe side. First comes the gap at 1e-6, with all")
    print("sides private, and last the most by which all inequalities can be tightened at once.")
    print(f"{'':10}{'at 1e-6':>8}{'gap':>8}{'plain':>9}{'floors':>9}{'room':>9}")
    for name, optimum in OPTIMA.items():
        program = po.lp.read(folder / "netlib" / f"{name}.mps")
        rows = program.inequalities
        parts = po.lp.Rhs(1e-12, rows=rows), po.lp.Rhs(1e-12), po.lp.Objective(1e-12)
        gap = max(abs(objective(program, part) / optimum - 1) for part in parts)
        coarse = objective(program, po.lp.Rhs(1e-6)) / optimum - 1
        cells = []
        for part in (po.lp.Rhs(1, rows=rows), with_floors(program)):
            points = [po.lp.solve(program, private=part, **BUDGET).x for _ in range(DRAWS)]
            worst = [excess(program, x).max() for x in points if x is not None]
            cells.append(f"{len(worst)}/{sum(value > 0 for value in worst)}")
            if any(value > 0 for value in worst):
                cells[-1] += f" (by {max(worst):.0e})"
        cells.append(f"{room(program):.3g}")
        line = f"{name:10}{abs(coarse):8.0e}{gap:8.0e}"
        print(line + "".join(f" {cell:>8}" for cell in cells), flush=True)


def room(program, most=1000):
    """Empty rows aside, since they hold at every point or at none."""
    rows = program.inequalities & (np.diff(program.A.indptr) > 0)
    guards = sparse.vstack([program.A[rows], -program.A[rows]])
    limits = np.append(program.row_upper[rows], -program.row_lower[rows])
    equal = ~program.inequalities
    widened = po.lp.Program(
        np.append(0 * program.c, 1),
        sparse.hstack([guards, np.ones((len(limits), 1))]),
        limits,
        sparse.hstack([program.A[equal], np.zeros((equal.sum(), 1))]),
        program.row_upper[equal],
        [*zip(program.lower, program.upper, strict=True), (0, most)],
        maximize=True,
    )
    return plain(widened)


def with_floors(program):
    """Rows with two sides stay public, since one pair of bounds serves both sides."""
    below, above = np.isinf(program.row_lower), np.isinf(program.row_upper)
    rows = below != above
    values = np.where(below, program.row_upper, program.row_lower)[rows]
    low = np.where(below[rows], values - 0.01 * np.abs(values), -np.inf)
    high = np.where(above[rows], values + 0.01 * np.abs(values), np.inf)
    return po.lp.Rhs(1, rows=rows, bounds=(low, high))


def read_set_cover(path):
    numbers = iter(map(int, path.read_text().split()))
    height, width = next(numbers), next(numbers)
    costs, matrix = np.array([next(numbers) for _ in range(width)]), np.zeros((height, width))
    for row in matrix:
        row[[next(numbers) - 1 for _ in range(next(numbers))]] = 1
    return costs, sparse.csr_array(matrix)


def packing(path, people=100_000, draws=20):
    costs, matrix = read_set_cover(path)
    generator, (height, width) = np.random.default_rng(0), matrix.shape
    shares, violations = {"promised": [], "counted": [], "objective": [], "counted costs": []}, 0
    for _ in range(draws):
        homes = generator.choice(height, people, p=generator.dirichlet(np.full(height, 5)))
        votes = generator.choice(width, people, p=costs / costs.sum())
        capacities, values = np.bincount(homes, None, height), np.bincount(votes, None, width)
        program = po.lp.Program(costs, matrix, capacities, maximize=True)
        voted = po.lp.Program(values, matrix, capacities, maximize=True)
        for name, true, part in (
            ("promised", program, po.lp.Rhs(1)),
            ("counted", program, po.lp.Rhs(counts=po.lp.Counts(homes))),
            ("objective", voted, po.lp.Objective(1)),
            ("counted costs", voted, po.lp.Objective(counts=po.lp.Counts(votes))),
        ):
            x = po.lp.solve(true, private=part, **BUDGET).x
            shares[name].append(true.c @ x / plain(true))
            violations += true is program and excess(true, x).max() > 0
    print(f"\nPacking on {path.stem}, {people:,} people, {draws} draws: share of the optimum")
    for name, label in zip(
        shares,
        (
            "capacities, promised",
            "capacities, from a table",
            "costs, promised",
            "costs, from a table",
        ),
        strict=True,
    ):
        print(f"  {label:26} mean {np.mean(shares[name]):.3%}, least {min(shares[name]):.3%}")
    print(f"  draws that exceed a private capacity: {violations}")


def packing_with_both(path, people=100_000):
    """Each person adds 1 to a capacity and 1 to a cost."""
    costs, matrix = read_set_cover(path)
    generator, (height, width) = np.random.default_rng(0), matrix.shape
    shares, violations = {"promised": [], "from tables": []}, 0
    for _ in range(DRAWS):
        homes = generator.choice(height, people, p=generator.dirichlet(np.full(height, 5)))
        votes = generator.choice(width, people, p=costs / costs.sum())
        capacities, values = np.bincount(homes, None, height), np.bincount(votes, None, width)
        program = po.lp.Program(values, matrix, capacities, maximize=True)
        promised = po.lp.Rhs(1), po.lp.Objective(1)
        counted = po.lp.Rhs(counts=po.lp.Counts(homes)), po.lp.Objective(counts=po.lp.Counts(votes))
        optimum = plain(program)
        for found, parts in zip(shares.values(), (promised, counted), strict=True):
            x = po.lp.solve(program, private=parts, **BUDGET).x
            found.append(values @ x / optimum)
            violations += excess(program, x).max() > 0
    print(f"\nThe same with capacities and costs both private, {DRAWS} draws each")
    for label, found in shares.items():
        print(f"  {label:26} mean {np.mean(found):.3%}, least {min(found):.3%}")
    print(f"  draws that exceed a private capacity: {violations}")


def speed():
    print("\nTime over plain HiGHS's, with a million non-zeros")
    generator = np.random.default_rng(0)
    scattered = sparse.random_array((100, 20_000), density=0.5, rng=generator)
    # Independent blocks, which HiGHS solves so fast that everything else shows.
    blocks = sparse.block_diag(generator.random((1000, 10, 100)))
    for matrix in (scattered, blocks):
        height, width = matrix.shape
        capacities = generator.uniform(500, 1500, height)
        program = po.lp.Program(generator.uniform(1, 100, width), matrix, capacities, maximize=True)
        parts = {
            "Rhs": po.lp.Rhs(1),
            "Objective": po.lp.Objective(0.01),
            "Rows": po.lp.Rows(1e-4, pattern=matrix),
        }
        base = seconds(plain, program)
        ratios = (
            f"{name} {seconds(po.lp.solve, program, private=part, **BUDGET) / base:.2f}"
            for name, part in parts.items()
        )
        print(f"  {height:,} x {width:,} (HiGHS {base:.1f} s): {', '.join(ratios)}", flush=True)


def many_rows(people=100_000, height=4000, width=64):
    """Each person moves half of the right-hand sides, as in query release."""
    generator = np.random.default_rng(0)
    queries = generator.random((height, width)) < 0.5
    answers = queries @ generator.dirichlet(np.full(width, 0.2))
    program = po.lp.Program(np.zeros(width), queries, answers, np.ones((1, width)), 1)
    part = po.lp.Rhs(height / people, per_entry=1 / people, rows=range(height))
    print(f"\n{height:,} shares of {people:,} people as right-hand sides: largest violation")
    for budget in (BUDGET, {"epsilon": 1}):
        for method in ("perturb", "weights"):
            found = po.lp.solve(program, private=part, method=method, tolerance=np.inf, **budget)
            error, bound = excess(program, found.x).max(), found.guarantee.violation
            print(f"  {method:8} {budget}: {error:.3f} (guaranteed {bound:.3f})")


def people_as_constraints(people=100_000, width=10, draws=8):
    generator = np.random.default_rng(0)
    rows = generator.random((people, width))
    limits, costs = generator.uniform(1, 3, people), generator.random(width)
    optimum = plain(po.lp.Program(costs, rows, limits, bounds=(0, 1), maximize=True))
    program = po.lp.Program(costs, bounds=(0, 1), maximize=True)
    print(f"\n{people:,} people's constraints on {width} variables, {draws} draws")
    for method in ("gradient", "weights"):
        part = po.lp.Constraints(rows, limits)
        found = [po.lp.solve(program, private=part, method=method, **BUDGET) for _ in range(draws)]
        left_out = [np.sum(rows @ one.x > limits) for one in found]
        shares = [one.objective / optimum for one in found]
        print(
            f"  {method:8} {min(left_out)} to {max(left_out)} left out, "
            f"objective {min(shares):.2f} to {max(shares):.2f} of the optimum"
        )


def boxed_programs(people=20_000):
    """Name, then the rows, limits, costs, a point near the optimum, a tight box and a wide one."""
    generator = np.random.default_rng(0)
    for name, width, changes in (
        ("centred", 4, {}),
        ("in a corner of the box", 4, {"box_shift": 9999}),
        ("far from the centre", 4, {"shift": 8000}),
        ("far, units 0.001 to 1,000", 4, {"shift": 8000, "units": [1e-3, 1, 30, 1e3]}),
        ("two of four bounds wide", 4, {"wide": [1e4, 1, 1, 1e4]}),
        ("far, 2 variables", 2, {"shift": 8000}),
        ("far, 10 variables", 10, {"shift": 8000}),
    ):
        rows, limits = generator.random((people, width)), generator.uniform(1, 3, people)
        units, wide = np.resize(changes.get("units", 1), width), changes.get("wide", 1e4)
        near = generator.uniform(-1, 1, width) * changes.get("shift", 0)
        tight = np.add.outer(near, [-1, 1])
        loose = np.outer(np.resize(wide, width), [-1, 1]) + changes.get("box_shift", 0)
        boxes = [box * units[:, None] for box in (tight, loose)]
        costs = np.resize([1, 2, 1.5, 1], width) / units
        yield name, rows / units, limits + rows @ near, costs, near * units, boxes


def wide_boxes(draws=4):
    print(f"\n20,000 people's constraints, {draws} draws. Mean left out in a tight box / in one")
    print("10,000 times as wide, and the draws of the latter below 0.9 of the tight optimum.")
    print("Gradient, then weights, with delta and then without.")
    for name, rows, limits, costs, near, boxes in boxed_programs():
        # Only rows that the tight box can violate matter, and HiGHS is slow on them all.
        binding = limits < rows @ boxes[0][:, 1]
        tight = po.lp.Program(costs, rows[binding], limits[binding], bounds=boxes[0], maximize=True)
        optimum, part, cells = plain(tight) - costs @ near, po.lp.Constraints(rows, limits), []
        for budget, method in product((BUDGET, {"epsilon": 1}), ("gradient", "weights")):
            programs = [po.lp.Program(costs, bounds=box, maximize=True) for box in boxes]
            points = np.array(
                [
                    [
                        po.lp.solve(program, private=part, method=method, **budget).x
                        for _ in range(draws)
                    ]
                    for program in programs
                ]
            )
            out = (points @ rows.T > limits).sum(axis=2).mean(axis=1)
            short = np.sum((points[1] - near) @ costs < 0.9 * optimum)
            cells.append(f"{out[0]:.0f} / {out[1]:.0f} ({short})")
        print(f"  {name:26}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    data = data / "optimization" if (data / "optimization").is_dir() else data
    netlib(data)
    packing(data / "setcover" / "scp41.txt")
    packing_with_both(data / "setcover" / "scp41.txt")
    speed()
    many_rows()
    people_as_constraints()
    wide_boxes()
