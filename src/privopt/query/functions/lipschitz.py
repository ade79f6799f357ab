"""Private evaluation of a function that only claims to be Lipschitz."""

import numpy as np
from numpy.typing import ArrayLike

from privopt.errors import InputError, check_count, check_number
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.functions import mechanism
from privopt.query.functions.value import NoisyValue

MAX_CALLS = 2**20
# With at most 20 counts, g then stays within 2^61 of its value at the root.
MAX_CAP = 2**32


def evaluate(
    function: mechanism.Function,
    counts: ArrayLike,
    *,
    caps: ArrayLike,
    lipschitz: float,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> NoisyValue:
    """Release function(counts), privately even if the claim about it is false.

    function: takes an integer array like `counts`, and returns a number. It is also called on
        other arrays within the caps. It must keep nothing between calls: this is no sandbox.
    counts: a few whole numbers, with each person in at most one of them.
    caps: a public limit for each count, or one for all. A larger count is lowered to it.
    lipschitz: the most, it is claimed, that the function changes when one count changes by 1.
    """
    mechanism.check_function(function)
    claimed = check_number("lipschitz", lipschitz, 1e-100, 1e100)
    limits = _check_caps(caps, mechanism.count_of(counts))
    origin = _at_public_point(function, [cap // 2 for cap in limits])
    step = claimed / UNIT
    with open_meter("a function of counts", epsilon, delta, rho, ledger, share) as meter:
        meter.use_quieter_noise()
        meter.pay_ahead()
        exact = mechanism.filtered_value(function, counts, limits, origin, step)
        noisy = meter.noisy("the function's value", exact, share=1, unit=1 / step)
        statement = meter.statement(
            protects="Adding or removing one person, who is in at most one of the counts.",
            public=(f"The function, its claimed constant {claimed:g}, and the caps {limits}.",),
            rules=(
                "Each count is clipped to between 0 and its cap.",
                "Where the function fails or changes faster than claimed, its value is replaced.",
                mechanism.STATELESS,
            ),
        )
        return NoisyValue.of(origin, noisy, meter, statement)


def _check_caps(caps: ArrayLike, dimension: int) -> tuple[int, ...]:
    listed = np.atleast_1d(np.asarray(caps, object)).tolist() * (1 if np.ndim(caps) else dimension)
    if len(listed) != dimension:
        raise InputError("caps must be one whole number, or one for each count.")
    limits, calls = tuple(check_count("Each cap", cap, MAX_CAP) for cap in listed), 1
    for cap in limits:
        calls *= (cap + 1).bit_length()
        if calls > MAX_CALLS:
            raise InputError(
                f"The filter could need over {MAX_CALLS:,} calls: about log2(cap) for each count, "
                "multiplied together. Use fewer counts or lower caps, or use query.aggregate."
            )
    return limits


def _at_public_point(function: mechanism.Function, root: list[int]) -> float:
    """The root does not depend on the data, so a mistake there can be shown in full."""
    problem = f"function must return one finite number, and does not at {root}, half the caps."
    try:
        value = mechanism.as_number(function(np.array(root)))
    except Exception as error:
        raise InputError(problem) from error
    if not abs(value) <= 1e300:
        raise InputError(problem)
    return value
