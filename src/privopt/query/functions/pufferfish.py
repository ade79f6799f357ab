"""Pufferfish privacy by the Wasserstein mechanism. It is not differential privacy.

The caller gives pairs of distributions: the statistic's, under one model of how the data arise,
given one secret and given its alternative.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from numbers import Real
from typing import Any

from privopt.data.domains import MAX_EXTENT, MIN_EXTENT
from privopt.errors import InputError, check_number
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import open_meter
from privopt.query.functions.mechanism import Chances, lattice_value
from privopt.query.functions.value import NoisyValue

# The values' range spans about this many lattice steps.
LEVELS = 2**32
MAX_VALUES = 10**6
TOLERANCE = Fraction(1, 10**6)

Distribution = Mapping[float, float | Fraction] | Sequence[float | Fraction] | Floats


def pufferfish(
    value: float,
    pairs: Iterable[tuple[Distribution, Distribution]],
    *,
    secrets: str,
    epsilon: float | None = None,
    delta: None = None,
    rho: None = None,
    ledger: None = None,
    share: None = None,
) -> NoisyValue:
    """Release a statistic of correlated data, hiding stated secrets under stated models.

    This is :doc:`Pufferfish privacy </methods/functions>`, and not differential privacy. The
    guarantee is void if a model is wrong, or if an attacker knows more than a model does.

    Parameters
    ----------
    value : float
        The exact statistic.
    pairs : list of (distribution, distribution)
        For each model and each pair of secrets, the statistic's distribution under either secret.
        They are public. A distribution maps values to probabilities, or lists the probabilities of
        0, 1, 2 and so on. Any probability above 0 counts, so give computed ones as
        ``fractions.Fraction`` to avoid rounding errors. There may be a million values in all.
    secrets : str
        The secrets and the models in words, for the statement.
    epsilon : float
        The budget.
    delta, rho, ledger, share : None
        These are refused. The guarantee has only an ε, and two releases may reveal more than the
        sum of their ε.

    Returns
    -------
    NoisyValue
        The statistic, with Laplace noise.

    Examples
    --------
    How many of four friends have flu, if a given one is healthy, and if that one is ill:

    >>> healthy, ill = {0: 0.5, 1: 0.25, 2: 0.25}, {1: 0.25, 2: 0.25, 3: 0.25, 4: 0.25}
    >>> secrets = "Whether any one friend has flu, under the published contagion model."
    >>> cases = po.query.pufferfish(3, [(healthy, ill)], secrets=secrets, epsilon=1)
    >>> round(cases.deviation, 1)
    2.8
    """
    if ledger is not None or share is not None:
        raise InputError(
            "A Pufferfish guarantee does not add up with others, so no ledger can keep it. "
            "Leave out ledger and share."
        )
    if delta or rho is not None:
        raise InputError("Pufferfish privacy takes epsilon alone. Leave out delta and rho.")
    if not isinstance(secrets, str) or not secrets.strip():
        raise InputError("secrets must say in words what is hidden, and under which models.")
    if not isinstance(value, Real):
        raise InputError("value must be one number: the exact statistic.")
    models = _check_pairs(pairs)
    values = [value for pair in models for side in pair for value, _ in side]
    origin = min(values)
    # A power of two, so that whole numbers are not rounded.
    step = 2.0 ** math.frexp(max(max(values) - origin or 1, MIN_EXTENT))[1] / LEVELS
    exact, distance = lattice_value(value, models, origin, step)
    with open_meter("Pufferfish", epsilon=epsilon) as meter:
        noisy = meter.noisy("the statistic", exact, share=1, unit=1 / step)
        made = meter.statement(
            protects=f"{secrets}\nOnly against an attacker whose beliefs are one of the models. "
            "One who knows more, such as other people's data or another release, may learn more.",
            public=(
                f"The statistic's distributions under {len(models):,} pair(s) of secrets, at a "
                f"Wasserstein distance of at most {distance * step:.6g}.",
            ),
        )
        statement = replace(made, steps=(replace(made.steps[0], mechanism="wasserstein"),))
        return NoisyValue.of(origin, noisy, meter, statement)


def _check_pairs(pairs: Any) -> list[tuple[Chances, Chances]]:
    try:
        listed = [(first, second) for first, second in pairs]
        size = sum(len(side) for pair in listed for side in pair)
    except (TypeError, ValueError):
        size = 0
    if not 0 < size <= MAX_VALUES:
        raise InputError(
            "pairs must list pairs of distributions, such as [({0: 0.5, 1: 0.5}, {1: 1})], with at "
            f"most {MAX_VALUES:,} values in all."
        )
    return [(_exact(first), _exact(second)) for first, second in listed]


def _exact(distribution: Any) -> Chances:
    """Probabilities are read as the decimals that were typed, so that 0.1 + 0.2 is 0.3."""
    items = distribution.items() if hasattr(distribution, "items") else enumerate(distribution)
    exact: Chances = []
    for value, chance in items:
        check_number("Each probability", chance, 0, 1)
        place = check_number("Each value", value, -MAX_EXTENT, MAX_EXTENT)
        exact.append((place, chance if isinstance(chance, Fraction) else Fraction(str(chance))))
    if abs(math.fsum(chance for _, chance in exact) - 1) > TOLERANCE:
        raise InputError("Each distribution's probabilities must add up to 1.")
    return sorted((value, chance) for value, chance in exact if chance)
