"""What a coreset builder releases. It holds only noisy values."""

import hashlib
import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import NDArray

from privopt.data.domains import FEW_DIMENSIONS, Domain
from privopt.data.shapes import Area
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimate
from privopt.privacy.release import element_type
from privopt.siting.cost_query import Question


class Shape:
    """Annotates a saved array with its lengths, and whether its values may be negative.

    A letter is a length that the arrays must agree on. "d" is the domain's dimension, and "e" that
    of its embedding.
    """

    def __init__(self, *axes: str | int, signed: bool = True) -> None:
        self.axes, self.signed = axes, signed


def fingerprint(arrays: dict[str, NDArray[Any]]) -> Ints:
    """One number that tells releases apart."""
    digest = hashlib.sha256()
    for _, array in sorted(arrays.items()):
        digest.update(array.tobytes())
    return np.array(int.from_bytes(digest.digest()[:8]) >> 1)


def numbered(points: Floats) -> tuple[str, ...]:
    """The names of points that have none: their numbers, from 1."""
    return tuple(str(row + 1) for row in range(len(points)))


@dataclass(frozen=True, repr=False, eq=False)
class Summary(ABC):
    """The further fields of a subclass are its saved format: arrays, each with a `Shape`."""

    domain: Domain

    method: ClassVar[str]
    largest: ClassVar[float] = sys.float_info.max
    # Whether the people at each origin were counted directly, each with noise of its own.
    counts_origins: ClassVar[bool] = False

    @abstractmethod
    def weighted_points(self) -> tuple[Floats, Floats]:
        """At least one point in user coordinates, and non-negative weights in people."""

    @abstractmethod
    def estimate(self, question: Question) -> Estimate: ...

    @abstractmethod
    def count(self) -> Estimate:
        """The number of people."""

    @abstractmethod
    def load_ends(self, sites: Floats, loads: Floats) -> tuple[Floats, Floats]:
        """Intervals for the people nearest to each site. They hold the best guesses, `loads`."""

    def origin_list(self) -> tuple[tuple[str, ...], Floats]:
        """The names and points of the places that a table of travel costs has rows for."""
        points = self.weighted_points()[0]
        return numbered(points), points

    def origin_rows(self) -> Ints:
        """Which of the origins each of the weighted points starts from."""
        return np.arange(len(self.weighted_points()[0]))

    def origin_people(self, weights: Floats | None = None) -> Floats:
        """The points' weights, or others in their place, added up by origin."""
        weights = self.weighted_points()[1] if weights is None else weights
        origins = len(self.origin_list()[0])
        return np.bincount(self.origin_rows(), weights, origins).astype(np.float64)

    def origin_counts(self) -> Floats:
        """The weights of the origins in a mean. NaN for one that a view leaves out."""
        return self.origin_people()

    def origin_mean(self, value: float, scores: Floats, counted: Floats) -> Estimate:
        """An interval around `value`, for the mean score of people's nearest origins.

        The mean is over the share `counted` of each origin's people. The ends are NaN if the
        summary cannot tell who is nearest to which origin.
        """
        return Estimate(value, math.nan, math.nan)

    def origin_total(self, value: float, shares: Floats) -> Estimate:
        """The same for a number of people, made up of a share of each origin's."""
        return Estimate(value, math.nan, math.nan)

    def group_weights(self) -> dict[str, Floats]:
        """Each group's people at the weighted points, if the release has groups."""
        return {}

    def within(self, area: Area) -> "Summary":
        """The same for only the people in an area."""
        raise InputError(
            f"Only a coreset of up to {FEW_DIMENSIONS} dimensions knows who is in an area. Release "
            "fewer columns, or only the rows in the area."
        )

    @property
    def simulated_noise(self) -> Floats | None:
        """A fixed, public draw of the noise in each point's weight, to judge a solver's optimism.

        None if the intervals already allow for that.
        """
        return None

    @property
    def simulated_draws(self) -> list[Floats]:
        """The draws that a solver is run again with."""
        return [] if self.simulated_noise is None else [self.simulated_noise]

    @property
    def simulated_weights(self) -> list[Floats]:
        """Positive weights with each of the `simulated_draws` added, and then taken away."""
        weights = self.weighted_points()[1]
        # As in the release itself, noise cannot make a crowd where there is next to nobody.
        changes = (0.999 * np.tanh(noise / weights) for noise in self.simulated_draws)
        return [weights * (1 + sign * change) for change in changes for sign in (1, -1)]

    @property
    def counted(self) -> str:
        """What the weights count."""
        return "people"

    @property
    def load_heading(self) -> str:
        """The name of a saved column of such counts. It never repeats a user's own text."""
        return "people" if wholes(self)[-1].counted == "people" else "weight"

    @property
    def basis(self) -> str:
        """What to add to the label of a figure."""
        return ""

    @property
    def conditions(self) -> tuple[str, ...]:
        """For a view, what sets its people apart. Each follows the words "only those"."""
        return ()

    @abstractmethod
    def check(self) -> None:
        """Raise ValueError if the arrays, though well formed, cannot have been released."""

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @classmethod
    def from_arrays(cls, domain: Domain, arrays: dict[str, NDArray[Any]]) -> Self:
        """Raise one of `storage.MALFORMED` if the arrays cannot have come from `to_arrays`."""
        lengths = {"d": domain.dimension, "e": domain.embed(domain.center[None]).shape[1]}
        for field in fields(cls)[1:]:
            array, (annotation, shape) = arrays[field.name], get_args(field.type)
            expected = tuple(
                axis if isinstance(axis, int) else lengths.setdefault(axis, length)
                for axis, length in zip(shape.axes, array.shape, strict=False)
            )
            fits = array.ndim == len(shape.axes) and array.shape == expected
            if not fits or array.dtype != element_type(annotation):
                raise ValueError("An array has the wrong shape or type.")
            # NaN fails this too.
            low, high = float(array.min(initial=0)), float(array.max(initial=0))
            if not (-cls.largest if shape.signed else 0) <= low <= high <= cls.largest:
                raise ValueError("An array has a value out of range.")
        summary = cls(domain, **arrays)
        summary.check()
        return summary


def wholes(summary: Summary) -> list[Summary]:
    """The summary and, if it is a view, each `whole` that it is a part of. The release is last."""
    whole = getattr(summary, "whole", None)
    return [summary] if whole is None else [summary, *wholes(whole)]
