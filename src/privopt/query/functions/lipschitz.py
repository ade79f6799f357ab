"""Private evaluation of a function that only claims to be Lipschitz.

Neighbours: the counts differ by at most 1 in L1, as when each person is in one count. Capping them
keeps that. The filter of Jha and Raskhodnikova turns any f on the grid of capped counts into a g
with |g(x) - g(y)| ≤ SLOPE · ‖x - y‖₁, so g(counts) has sensitivity SLOPE.

Each axis is a balanced search tree. A point's parents replace one coordinate by its nearest smaller
or nearest larger ancestor. g(x) is f(x), moved as little as it takes to be within SLOPE times the
distance of g at each parent.

Proof, by induction on the depths of two points x and y. Their coordinates' lowest common ancestors
form a point z that lies between them. From each of them a chain of parents leads to z without
turning back, so the bounds along the two chains add up to SLOPE · ‖x - y‖₁. In particular any two
parents of a point are consistent, so some value suits them all. If f is Lipschitz, nothing moves.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from privopt.errors import InputError, check_count, check_number
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.functions.untrusted import (
    STATELESS,
    Function,
    as_number,
    attempt,
    check_function,
    silenced,
)
from privopt.query.functions.value import NoisyValue

# The claimed constant is UNIT steps. The rest lets an honest function have rounding errors.
SLOPE = UNIT + 2
MAX_CALLS = 2**20
# With at most 20 counts, g then stays within 2^61 of its value at the root.
MAX_CAP = 2**32

Point = tuple[int, ...]


def evaluate(
    function: Function,
    counts: ArrayLike,
    *,
    caps: int | Sequence[int],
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
    check_function(function)
    claimed = check_number("lipschitz", lipschitz, 1e-100, 1e100)
    exact = _as_counts(counts)
    limits = _check_caps(caps, len(exact))
    origin = _at_public_point(function, [cap // 2 for cap in limits])
    step = claimed / UNIT

    def on_lattice(point: Point) -> int | None:
        value = attempt(function, np.array(point))
        # The filter moves so large a value anyway.
        return None if value is None else round(max(-1e300, min((value - origin) / step, 1e300)))

    with open_meter(
        "a function of counts", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        meter.use_quieter_noise()
        meter.pay_ahead()
        point = tuple(min(max(count, 0), cap) for count, cap in zip(exact, limits, strict=True))
        with silenced():
            value = np.array([filtered(on_lattice, point, limits, SLOPE)], np.int64)
        noisy = meter.noisy(
            "the function's value", value, sensitivity=SLOPE, share=1, unit=1 / step
        )
        statement = meter.statement(
            protects="Adding or removing one person, who is in at most one of the counts.",
            public=(f"The function, its claimed constant {claimed:g}, and the caps {limits}.",),
            rules=(
                "Each count is clipped to between 0 and its cap.",
                "Where the function fails or changes faster than claimed, its value is replaced.",
                STATELESS,
            ),
        )
        return NoisyValue.of(origin, noisy, meter, statement)


def filtered(f: Callable[[Point], int | None], x: Point, caps: Point, slope: int) -> int:
    """g(x). The root's value is 0, and where f gives None, g is midway between its limits."""
    paths = [_path(count, cap) for count, cap in zip(x, caps, strict=True)]
    # Values are listed in the order of `product`, in which parents come first.
    strides = [math.prod(map(len, paths[axis + 1 :])) for axis in range(len(paths))]
    axes = [
        [
            (node, [(up * stride, slope * distance) for up, distance in parents])
            for node, parents in path
        ]
        for path, stride in zip(paths, strides, strict=True)
    ]
    points = product(*axes)
    next(points)
    values = [0]
    for point in points:
        parents = [(values[-back], reach) for _, above in point for back, reach in above]
        low = max([value - reach for value, reach in parents])
        high = min([value + reach for value, reach in parents])
        own = f(tuple([node for node, _ in point]))
        values.append((low + high) // 2 if own is None else min(max(own, low), high))
    return values[-1]


def _path(count: int, cap: int) -> list[tuple[int, list[tuple[int, int]]]]:
    """The nodes from the root down to `count`, each with its parents' levels up and distances."""
    path: list[tuple[int, list[tuple[int, int]]]] = []
    levels: dict[int, int] = {}
    below, above = -1, cap + 1
    while count not in levels:
        node = (below + above) // 2
        ends = [end for end in (below, above) if end in levels]
        path.append((node, [(len(path) - levels[end], abs(node - end)) for end in ends]))
        levels[node] = len(levels)
        below, above = (node, above) if node < count else (below, node)
    return path


def _as_counts(counts: ArrayLike) -> list[int]:
    array = np.atleast_1d(counts)
    if array.ndim != 1 or array.dtype.kind not in "iu" or not len(array):
        raise InputError("counts must be a flat list or array of an integer type.")
    return array.tolist()


def _check_caps(caps: int | Sequence[int], dimension: int) -> Point:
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


def _at_public_point(function: Function, root: list[int]) -> float:
    """The root does not depend on the data, so a mistake there can be shown in full."""
    problem = f"function must return one finite number, and does not at {root}, half the caps."
    try:
        value = as_number(function(np.array(root)))
    except Exception as error:
        raise InputError(problem) from error
    if not abs(value) <= 1e300:
        raise InputError(problem)
    return value
