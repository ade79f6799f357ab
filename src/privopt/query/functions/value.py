"""One noisy number, and the best estimate from several answers to one question.

This is Pitman's estimator: the mean of the likelihood. No estimator that shifts with the answers
has less variance. Its intervals, cut from the same likelihood, have exactly their stated coverage.
For Gaussian noise it is the mean weighted by inverse variance. For Laplace noise the likelihood is
exponential between one answer and the next, so its integrals have a closed form.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import MIN_EXTENT, public_numbers
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate, Noisy, check_confidence, tail_deviations
from privopt.privacy.meter import Meter
from privopt.privacy.release import Release
from privopt.privacy.statement import Statement

# The likelihood is negligible this many deviations out.
REACH = 30
# With both kinds of noise, the Gaussian factor is followed in this many exponential pieces.
PIECES = 6000
# A piece's logarithm is taken to change by at least this, which avoids dividing by zero.
FLATTEST = 1e-5


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class NoisyValue(Release):
    """One number with noise added. Made by `evaluate` and `pufferfish`.

    Attributes
    ----------
    value : float
        The noisy number.
    noise : {"laplace", "gaussian"}
        The kind of noise. Where the budget allows both, the smaller was used.
    deviation : float
        The standard deviation of the noise.
    tag : str
        A random name, by which `combine` notices a release that is listed twice.
    {statement}

    Examples
    --------
    >>> answer = po.query.evaluate(max, [400, 377], caps=1000, lipschitz=1, epsilon=1)
    >>> value, low, high = answer.estimate(confidence=0.99)
    >>> round(high - value, 1)
    4.6
    """

    value: float
    noise: Literal["laplace", "gaussian"]
    deviation: float
    tag: str

    KIND = "query-value"

    def __post_init__(self) -> None:
        if not (math.isfinite(self.value) and 0 < self.deviation < math.inf):
            raise ValueError("The value must be finite, and its deviation positive.")

    @classmethod
    def of(cls, origin: float, noisy: Noisy, meter: Meter, statement: Statement) -> "NoisyValue":
        """The meter's one answer, which was measured from a public origin.

        :meta private:
        """
        return cls(
            origin + float(noisy.values[0]),
            "laplace" if meter.budget.pure else "gaussian",
            noisy.deviation,
            meter.public_rng.bytes(16).hex(),
            statement=statement,
        )

    def estimate(self, confidence: float = 0.95) -> Estimate:
        """Give the value with an interval that allows for the noise.

        Parameters
        ----------
        confidence : float, default 0.95
            The chance that the interval holds the value without noise.

        Returns
        -------
        Estimate
            The value and its interval.
        """
        risk = (1 - check_confidence(confidence)) / 2
        reach = self.deviation * tail_deviations(risk, self.noise == "laplace")
        return Estimate(self.value, self.value - reach, self.value + reach)

    def __repr__(self) -> str:
        value, low, high = self.estimate()
        return f"NoisyValue({value:.6g}, 95% interval {low:.6g} to {high:.6g})"


def combine(
    answers: Iterable[NoisyValue] | ArrayLike,
    *,
    noise: Literal["laplace", "gaussian"] | None = None,
    deviation: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """Combine independent noisy answers to one question about the same data, at no further cost.

    For Gaussian noise the result is the mean, weighted by inverse variance. For Laplace noise it is
    more accurate than both the mean and the median. Under pure ε, asking once with the whole budget
    is better still.

    Parameters
    ----------
    answers : list of NoisyValue, or of float
        The answers. Releases may differ in their deviation and their kind of noise. A release that
        is listed twice is refused.
    noise : {"laplace", "gaussian"}, optional
        For plain numbers, their kind of noise.
    deviation : float or array-like, optional
        For plain numbers, the noise's standard deviation, for all or for each. Laplace noise of
        scale b has a deviation of √2·b.
    confidence : float, default 0.95
        The chance that the interval holds the value without noise.

    Returns
    -------
    Estimate
        The combined value and its interval.

    Examples
    --------
    >>> round(po.query.combine([33.1, 41.0, 35.2], noise="laplace", deviation=7.07).value)
    36
    """
    confidence = check_confidence(confidence)
    values, deviations, kinds = _gather(answers, noise, deviation)
    # Work near the best answer and in its units, so that nothing overflows or cancels.
    origin, unit = values[deviations.argmin()], deviations.min()
    values, deviations, gaussian = (values - origin) / unit, deviations / unit, kinds == "gaussian"
    precisions = deviations[gaussian] ** -2.0
    precision = float(precisions.sum())
    mean = float(precisions @ values[gaussian]) / precision if precision else 0.0
    if gaussian.all():
        reach = tail_deviations((1 - confidence) / 2, laplace=False) / math.sqrt(precision)
        found = mean, mean - reach, mean + reach
    else:
        rates = math.sqrt(2) / deviations[~gaussian]
        found = _summarise(*_likelihood(values[~gaussian], rates, mean, precision), confidence)
    return Estimate(*(float(origin + unit * figure) for figure in found))


def _gather(answers: Any, noise: str | None, deviation: Any) -> tuple[Floats, Floats, Any]:
    listed = list(answers) if isinstance(answers, Iterable) else []
    if not listed:
        raise InputError("answers must list at least one NoisyValue release or number.")
    if all(isinstance(answer, NoisyValue) for answer in listed):
        if noise is not None or deviation is not None:
            raise InputError("Releases know their own noise. Leave out noise and deviation.")
        if len({answer.tag for answer in listed}) < len(listed):
            raise InputError("A release is listed twice, and says no more for it. Leave one out.")
        columns = zip(*((one.value, one.deviation, one.noise) for one in listed), strict=True)
        values, deviations, kinds = map(np.array, columns)
        return values, deviations, kinds
    if noise not in ("laplace", "gaussian") or deviation is None:
        raise InputError(
            "Give NoisyValue releases, or plain numbers with their deviation and "
            "noise='laplace' or noise='gaussian'."
        )
    values, deviations = public_numbers("answers", listed), public_numbers("deviation", deviation)
    if values.ndim != 1 or deviations.shape not in ((), values.shape):
        raise InputError("answers must be a flat list, with one deviation for all or for each.")
    if deviations.min() < MIN_EXTENT:
        raise InputError("deviation must be positive.")
    return values, np.broadcast_to(deviations, values.shape), np.full(len(values), noise)


def _likelihood(
    values: Floats, rates: Floats, mean: float, precision: float
) -> tuple[Floats, Floats]:
    """Rising knots, and the log-likelihood at each, between which it is straight."""
    order = np.argsort(values)
    values = values[order]
    # The Laplace terms' slope below the first value, and after each.
    slopes = rates.sum() - 2 * np.append(0, np.cumsum(rates[order]))
    knots = np.r_[values[0] - REACH / slopes[0], values, values[-1] + REACH / slopes[0]]
    if precision:
        # The peak is at the first value, or in the first gap, where the whole slope turns down.
        peak = np.minimum(mean + slopes / precision, np.append(values, np.inf)).max()
        window = peak + np.linspace(-REACH, REACH, PIECES) / math.sqrt(precision)
        knots = np.append(knots, window)
    knots = np.unique(knots)
    middles = (knots[:-1] + knots[1:]) / 2
    slope = slopes[np.searchsorted(values, middles)] - precision * (middles - mean)
    # Summed outward from the peak, so that a far answer costs no precision there.
    rises = slope * np.diff(knots)
    climb = np.cumsum(np.maximum(rises, 0)[::-1])[::-1]
    return knots, np.append(0, np.cumsum(np.minimum(rises, 0))) - np.append(climb, 0)


def _summarise(knots: Floats, logs: Floats, confidence: float) -> tuple[float, float, float]:
    """The mean and the equal-tailed interval of the density exp(logs)."""
    rising, falls = np.diff(logs) > 0, np.maximum(np.abs(np.diff(logs)), FLATTEST)
    # Each piece is measured from its higher end.
    tops = np.where(rising, knots[1:], knots[:-1])
    spans = np.where(rising, -1, 1) * np.diff(knots)
    lost = -np.expm1(-falls)
    masses = np.exp(np.maximum(logs[1:], logs[:-1])) * np.abs(spans) * lost / falls
    masses /= masses.sum()
    ends = np.cumsum(masses)

    def quantile(share: float) -> float:
        at = min(int(np.searchsorted(ends, share)), len(ends) - 1)
        beyond = np.clip((ends[at] - share) / masses[at], 0, 1)
        inside = beyond if rising[at] else 1 - beyond
        return tops[at] - spans[at] * np.log1p(-inside * lost[at]) / falls[at]

    mean = masses @ (tops + spans * (1 / falls - np.exp(-falls) / lost))
    return mean, quantile((1 - confidence) / 2), quantile((1 + confidence) / 2)
