"""Calling somebody else's function on private values, and sealing what comes of it.

This is no sandbox. It stops the ways in which a careless function leaks: errors, warnings, prints
and logs. It cannot stop one that keeps state between calls, writes files or signals through its
running time.
"""

import ctypes
import logging
import math
import os
import sys
import threading
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from fractions import Fraction
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Box
from privopt.data.inputs import Owners
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.primitives.block_median import block_median

Function = Callable[[Any], Any]
Point = tuple[int, ...]
# A distribution's rising values, each with its probability.
Chances = list[tuple[float, Fraction]]

# The claimed constant is UNIT steps. The rest lets an honest function have rounding errors.
SLOPE = UNIT + 2
# A Pufferfish statistic is clipped to this many lattice steps.
CLIP = 2.0**61
STATELESS = (
    "The function was trusted to keep nothing between calls and to have no side effects. "
    "It did not run in a sandbox."
)
# The streams belong to the whole process, so one thread must not restore them under another.
_ONE_AT_A_TIME = threading.RLock()


def check_function(function: object) -> None:
    if not callable(function):
        raise InputError("function must be callable: it takes one array and returns one number.")


@contextmanager
def silenced() -> Iterator[None]:
    with (
        _ONE_AT_A_TIME,
        Path(os.devnull).open("w", encoding="utf-8", errors="ignore") as sink,
        _descriptors_sent_to(sink.fileno()),
        redirect_stdout(sink),
        redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        disabled = logging.root.manager.disable
        logging.disable(logging.CRITICAL)
        try:
            yield
        finally:
            logging.disable(disabled)


@contextmanager
def _descriptors_sent_to(sink: int) -> Iterator[None]:
    """Compiled code and child processes print past sys.stdout, as LAPACK does on a bad fit."""
    _flush()
    with ExitStack() as undo:
        for descriptor in (1, 2):
            with suppress(OSError):  # It is closed.
                kept = os.dup(descriptor)
                undo.callback(os.close, kept)
                undo.callback(os.dup2, kept, descriptor)
                os.dup2(sink, descriptor)
        undo.callback(_flush)
        yield


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None:
            with suppress(OSError, ValueError):
                stream.flush()
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)


def attempt(function: Function, argument: Any) -> float | None:
    """The function's value, or None if it fails or gives anything but one finite number."""
    try:
        value = as_number(function(argument))
    except KeyboardInterrupt:
        raise
    except BaseException:  # An exit, a cancellation or a Rust panic may quote the argument too.
        return None
    return value if math.isfinite(value) else None


def as_number(result: Any) -> float:
    return float(result.item() if isinstance(result, np.ndarray) else result)


def count_of(counts: ArrayLike) -> int:
    """How many counts there are, which is public."""
    array = np.atleast_1d(counts)
    if array.ndim != 1 or array.dtype.kind not in "iu" or not len(array):
        raise InputError("counts must be a flat list or array of an integer type.")
    return len(array)


def filtered_value(
    function: Function, counts: ArrayLike, caps: Point, origin: float, step: float
) -> Exact:
    """In steps from `origin`. Neighbours' counts differ by at most 1 in L1, even when capped."""

    def on_lattice(point: Point) -> int | None:
        value = attempt(function, np.array(point))
        # The filter moves so large a value anyway.
        return None if value is None else round(max(-1e300, min((value - origin) / step, 1e300)))

    pairs = zip(np.atleast_1d(counts).tolist(), caps, strict=True)
    point = tuple(min(max(count, 0), cap) for count, cap in pairs)
    with silenced():
        value = filtered(on_lattice, point, caps, SLOPE)
    return Exact.proved(np.array([value], np.int64), l1=SLOPE)


def filtered(f: Callable[[Point], int | None], x: Point, caps: Point, slope: int) -> int:
    """g(x). The root's value is 0, and where f gives None, g is midway between its limits.

    This is the filter of Jha and Raskhodnikova. It turns any f on the grid of capped counts into a
    g with |g(x) - g(y)| ≤ slope · ‖x - y‖₁. Each axis is a balanced search tree. A point's parents
    replace one coordinate by its nearest smaller or nearest larger ancestor. g(x) is f(x), moved as
    little as it takes to be within slope times the distance of g at each parent.

    Proof, by induction on the depths of two points x and y. Their coordinates' lowest common
    ancestors form a point z that lies between them. From each of them a chain of parents leads to z
    without turning back, so the bounds along the two chains add up to slope · ‖x - y‖₁. In
    particular any two parents of a point are consistent, so some value suits them all. If f is
    Lipschitz, nothing moves.
    """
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


def row_shape(data: Any) -> tuple[int, ...]:
    """The shape of one row of an array or a series."""
    dtype, shape = getattr(data, "dtype", None), getattr(data, "shape", ())
    if dtype is None or getattr(dtype, "names", None) or len(shape) not in (1, 2) or 0 in shape[1:]:
        raise InputError(
            "Name the columns of a frame or file, or give a series or a 1-D or 2-D NumPy array."
        )
    return tuple(shape[1:])


class Blocks:
    """Rows for sample and aggregate, whose proof is in privacy/primitives/block_median.py.

    It needs each block to show nothing of anybody else, so the function gets a fresh array of the
    block's own rows in their own order, and never a frame, whose index and types depend on others.
    """

    def __init__(
        self, data: Any, box: Box, names: Sequence[str] | None, owners: Owners, shape: Sequence[int]
    ) -> None:
        from privopt.data.sources.opening import read_rows  # Nothing else here reads a table.

        raw = read_rows(data, box, names, owners)
        people = np.arange(len(raw.values)) if raw.people is None else raw.people
        usable = np.isfinite(raw.values).all(axis=1) & (people >= 0)
        rows, self._people = raw.values[usable].astype(np.float64, copy=False), people[usable]
        self._rows = rows.reshape(len(rows), *shape)

    def median(self, function: Function, blocks: int, grid: Floats, meter: Meter) -> int:
        """A place in the grid, or its length if many blocks fail or have no rows."""

        def vote(draws: Ints) -> Ints:
            owners = draws[self._people]
            order = np.argsort(owners, kind="stable")
            members = np.split(order, np.cumsum(np.bincount(owners, minlength=blocks))[:-1])
            with silenced():
                found = [attempt(function, self._rows[at]) if len(at) else None for at in members]
            results = np.array(found, float)
            places = np.searchsorted((grid[1:] + grid[:-1]) / 2, results)
            return np.where(np.isnan(results), len(grid), places).astype(np.int64)

        return block_median(meter, vote, int(self._people.max(initial=-1)) + 1, blocks, len(grid))


def lattice_value(
    value: float, models: list[tuple[Chances, Chances]], origin: float, step: float
) -> tuple[Exact, int]:
    """A statistic for the Wasserstein mechanism, in steps from `origin`, and W, which is public.

    W is the largest ∞-Wasserstein distance within a pair of rounded distributions, exactly. So the
    two can be coupled to differ by at most W, and discrete Laplace noise of scale W / ε makes each
    output at most e^ε times as likely under one secret as under the other. That holds for those
    models only, and for one release.
    """

    def on_lattice(number: Any) -> int:
        # NaN fails every comparison, and ends at the lower limit.
        bounded = float(max(-1e300, min(number, 1e300)))
        return round(max(-CLIP, min((bounded - origin) / step, CLIP)))

    distance = max(
        farthest_move(*([(on_lattice(at), chance) for at, chance in side] for side in pair))
        for pair in models
    )
    return Exact.proved(np.array([on_lattice(value)], np.int64), l1=max(distance, 1)), distance


def farthest_move(
    first: Sequence[tuple[int, Fraction]], second: Sequence[tuple[int, Fraction]]
) -> int:
    """The ∞-Wasserstein distance between rising values with positive weights.

    On a line the best coupling matches equal quantiles, and those change only where a value ends.
    """
    sides = first, second
    sums = [_running_sums([chance for _, chance in side]) for side in sides]
    # Each side's sums are scaled by the other's total, so that both end at the same whole number.
    ends = [[end * other[-1] for end in own] for own, other in (sums, sums[::-1])]
    return max(
        abs(first[bisect_left(ends[0], end)][0] - second[bisect_left(ends[1], end)][0])
        for end in ends[0] + ends[1]
    )


def _running_sums(chances: list[Fraction]) -> list[int]:
    common = math.lcm(*{chance.denominator for chance in chances})
    return list(accumulate(chance.numerator * (common // chance.denominator) for chance in chances))
