"""Private evaluation of a function that only claims to be Lipschitz."""

import numpy as np
from numpy.typing import ArrayLike

from privopt.docstrings import documented
from privopt.errors import InputError, check_count, check_number
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.functions import mechanism
from privopt.query.functions.value import NoisyValue

MAX_CALLS = 2**20
# With at most 20 counts, g then stays within 2^61 of its value at the root.
MAX_CAP = 2**32


@documented()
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
    """Release a function of a few counts, privately even if its claimed sensitivity is false.

    A function that keeps to its claim only gets noise. A false claim spoils the answer, but not the
    privacy. This is not a sandbox: read the :doc:`guide </guides/functions>` before you run
    somebody else's code.

    Parameters
    ----------
    function : callable
        Takes an integer array like `counts`, and returns a number. It is also called on other
        counts within the caps, and must keep nothing between calls.
    counts : array-like of int
        A few exact counts, with each person in at most one of them.
    caps : int or array-like of int
        A public limit for all the counts, or for each. A larger count is lowered to its cap. The
        :doc:`work </methods/functions>` grows quickly: six counts capped at 1,000 are the most.
    lipschitz : float
        The claim: the most that the function changes when one count changes by 1.
    {budget}

    Returns
    -------
    NoisyValue
        The function's value. Its interval allows for the noise, but not for a false claim or a cap
        that is too low.

    Raises
    ------
    InputError
        If the function fails at half the caps, which is a public point. Nothing is spent. A failure
        at any other point is hidden, and a value is filled in.

    Examples
    --------
    >>> largest = po.query.evaluate(max, [400, 377, 95], caps=1000, lipschitz=1, epsilon=1)
    >>> round(largest.value, -2)
    400.0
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
