"""The accuracy to expect from a release, found on a simulated town before any budget is spent."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from privopt.cluster.release import coreset
from privopt.demo.town import TOWN, homes
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import solve_sites
from privopt.privacy.accounting.budget import MAX_AMOUNT, Budget, parse_budget
from privopt.siting.cost_query import Question
from privopt.testing import seeded_noise

TRIALS = 7
MAX_SIMULATED = 200_000
MAX_PEOPLE = 10**10
# The non-private solve, on every simulated person, takes time in proportion to this.
MAX_SITES = 100


class Spread(NamedTuple):
    """The median and the largest value over the simulated releases."""

    typical: float
    worst: float


@dataclass(frozen=True, repr=False)
class Preview:
    """The accuracy that a budget buys on a simulated town. Made by `preview`.

    Print it for a table. Each of the last four attributes has a ``typical`` (median) and a
    ``worst`` value over the simulated releases.

    Attributes
    ----------
    people, k : int
        The numbers of people and of sites that were asked for.
    best_distance : float
        The mean distance in km to k sites that are placed without privacy.
    extra_distance : named tuple
        How much longer the true mean distance is when the sites are placed privately, as a share
        of `best_distance`.
    cost_error : named tuple
        How far the release's estimate of the mean distance is from the truth, as a share of it.
    cost_margin : named tuple
        Half the width of that estimate's 95% interval, as a share of the truth.
    coverage_margin : named tuple
        Half the width of the 95% interval for the share of people within `best_distance`.

    Examples
    --------
    >>> result = po.preview(2000, k=3, epsilon=1)
    >>> list(result.to_dict()["cost_margin"])
    ['typical', 'worst']
    """

    people: int
    k: int
    best_distance: float
    extra_distance: Spread
    cost_error: Spread
    cost_margin: Spread
    coverage_margin: Spread

    def to_dict(self) -> dict[str, Any]:
        """Give the preview as JSON values.

        Returns
        -------
        dict
            Each attribute under its own name.
        """
        return {
            name: value._asdict() if isinstance(value, Spread) else value
            for name, value in vars(self).items()
        }

    def __repr__(self) -> str:
        rows = {
            "Extra distance to privately placed sites": self.extra_distance,
            "Error in the estimated mean distance": self.cost_error,
            "95% margin on the mean distance (±)": self.cost_margin,
            "95% margin on coverage (± share of people)": self.coverage_margin,
        }
        return "\n".join(
            [
                f"A simulated town of {self.people:,} people, with k={self.k}. Without privacy, "
                f"the mean distance is {self.best_distance:.2f} km.",
                "",
                f"{f'Over {TRIALS} releases':44}{'typical':>9}{'worst':>9}",
                *(f"{name:44}{row.typical:9.2%}{row.worst:9.2%}" for name, row in rows.items()),
                "",
                "Real people are spread differently, so read these as a guide. Nothing was spent.",
            ]
        )


@documented()
def preview(
    people: int,
    *,
    k: int = 8,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
) -> Preview:
    """Show what accuracy a budget buys, before you spend any.

    It releases a simulated town seven times, places k sites from each release, and compares the
    results with the truth. It reads no data and spends nothing.

    Parameters
    ----------
    people : int
        A round, public guess at the number of people, up to ten billion. Do not give the exact
        count: a budget chosen from it would reveal something about it.
    k : int, default 8
        The number of sites, at most 100.
    {privacy}

    Returns
    -------
    Preview
        The typical and the worst errors.

    Notes
    -----
    The town is two-dimensional and fills its region, so a preview says nothing about feature
    vectors. Above 200,000 people, it simulates 200,000 and shrinks the noise in proportion.

    Examples
    --------
    >>> po.preview(2000, k=3, epsilon=1, delta=1e-6).extra_distance.typical < 0.05
    True
    """
    budget = parse_budget(epsilon=epsilon, delta=delta, rho=rho)
    people, k = _count("people", people, MAX_PEOPLE), _count("k", k, MAX_SITES)
    if people <= k:
        raise InputError("people must be more than k, or everyone could have a site of their own.")
    residents = homes(min(people, MAX_SIMULATED))
    embedded = TOWN.embed(residents)

    def true_distance(sites: Floats) -> float:
        return float(Question(TOWN, sites).scores(embedded).mean())

    ideal = solve_sites(embedded, np.ones(len(embedded)), k, power=1, rng=np.random.default_rng(0))
    best = true_distance(TOWN.unembed(ideal))
    scaled = _scaled(budget, Fraction(people, len(residents)))

    def trial(seed: int) -> tuple[float, ...]:
        with seeded_noise(seed):
            release = coreset(residents, domain=TOWN, **scaled)
        plan = release.solve(k)
        truth, coverage = true_distance(plan.sites), release.coverage(plan.sites, best)
        return (
            max(truth / best - 1, 0.0),
            abs(plan.cost.value / truth - 1),
            (plan.cost.high - plan.cost.low) / (2 * truth),
            (coverage.high - coverage.low) / 2,
        )

    results = np.array([trial(seed) for seed in range(TRIALS)])
    spreads = (Spread(float(np.median(each)), float(each.max())) for each in results.T)
    return Preview(people, k, best, *spreads)


def _scaled(budget: Budget, factor: Fraction) -> dict[str, Any]:
    """The budget that gives a sample, `factor` times smaller, the same noise for its size.

    Laplace noise shrinks as 1/ε, and Gaussian noise as 1/√ρ.
    """
    name, power = ("epsilon", 1) if budget.pure else ("rho", 2)
    return {name: min(budget.amount * factor**power, MAX_AMOUNT)}


def _count(name: str, value: object, most: int) -> int:
    number = value if isinstance(value, int | float | np.integer) and value is not True else 0
    if not 1 <= number <= most or number % 1:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(number)
