"""What a placement is judged by. Every objective is a cost, so lower is better."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np

from privopt.data.domains import public_numbers
from privopt.errors import InputError
from privopt.numerics.arrays import Floats

MeanObjective = Literal["median", "means"]
ObjectiveName = Literal[MeanObjective, "coverage", "center"]
NAMES: tuple[ObjectiveName, ...] = get_args(ObjectiveName)
DEFAULT_QUANTILE = 0.95


@dataclass(frozen=True)
class Objective:
    """Only "coverage" has a radius, and only "center" a quantile."""

    name: ObjectiveName
    radius: float | None = None
    quantile: float | None = None

    @classmethod
    def parse(cls, name: str, radius: float | None = None, quantile: float | None = None) -> Self:
        if not isinstance(name, str) or name not in NAMES:
            raise InputError(f"objective must be one of {list(NAMES)}, not {name!r}.")
        if radius is not None and name != "coverage":
            raise InputError(f"radius belongs to the objective 'coverage', not {name!r}.")
        if quantile is not None and name != "center":
            raise InputError(f"quantile belongs to the objective 'center', not {name!r}.")
        if name == "coverage":
            if radius is None:
                raise InputError("Coverage needs a radius: how near a site must be to count.")
            return cls(name, radius=positive_number("radius", radius))
        if name == "center":
            share = positive_number("quantile", DEFAULT_QUANTILE if quantile is None else quantile)
            if share >= 1:
                raise InputError(
                    "quantile must be a share below 1, such as 0.95. "
                    "The greatest distance belongs to one person, so no release can tell it."
                )
            return cls(name, quantile=share)
        return cls(name)

    @property
    def power(self) -> int:
        return 2 if self.name == "means" else 1

    @property
    def is_mean_distance(self) -> bool:
        return self.name in ("median", "means")

    def of(self, distances: Floats, shares: Floats) -> float:
        """The cost when these shares of the people, which sum to 1, travel these distances."""
        if self.quantile is not None:
            order = np.argsort(distances)
            reached = np.searchsorted(np.cumsum(shares[order])[:-1], self.quantile - 1e-12)
            return float(distances[order[reached]])
        scores = distances**self.power if self.radius is None else distances > self.radius
        return float((shares * scores).sum())

    def label(self, unit: str, measure: str) -> str:
        if self.radius is not None:
            return f"share of people beyond {self.radius:g} {unit}"
        if self.quantile is not None:
            return f"{measure} that reaches {100 * self.quantile:g}% of people ({unit})"
        if self.power == 2:
            return f"mean squared {measure} ({unit}²)"
        return f"mean {measure} ({unit})"


def distance_power(objective: str) -> int:
    """For the calls that know only the mean distance and the mean of its square."""
    if objective not in ("median", "means"):
        raise InputError(f"objective must be 'median' or 'means', not {objective!r}.")
    return Objective.parse(objective).power


def positive_number(name: str, value: float) -> float:
    number = public_numbers(name, value)
    if isinstance(value, bool) or number.ndim or number <= 0:
        raise InputError(f"{name} must be one positive number, not {value!r}.")
    return float(number)
