"""Scores of a mechanism's outputs that tend to be high under one input and low under the other.

They are fitted to runs that are never counted, so a poor fit costs power and never validity.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints

MAX_VALUES = 50_000_000
MAX_LABELS = 500
PRESENT = np.ones(1)

# An output's parts by name, such as "output.centers". A label is a part that holds only a 1.
Parts = dict[str, Floats]
SINGLE_COLUMNS = 24
JOINT_COLUMNS = 256
TREE_COLUMNS = 24
TREE_ROWS = 20_000
MIN_TREE_ROWS = 200
# Beyond this, squares overflow.
HUGE = 1e150


def parts_of(output: Any) -> Parts:
    """A copy, since a mechanism may write its next output over this one."""
    return dict(_walk(output, "output"))


def _walk(value: Any, name: str) -> Iterator[tuple[str, Floats]]:
    if isinstance(value, Enum | str | bytes) or value is None:
        yield f"({name} is {_spelled(value)})", PRESENT
    elif isinstance(value, Real | Decimal | np.bool_):
        yield name, np.array([value], np.float64)
    elif isinstance(value, Set):
        for member in value:
            yield f"({name} holds {_spelled(member)})", PRESENT
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _walk(item, f"{name}[{_spelled(key)}]")
    elif hasattr(value, "to_plain"):
        yield from _walk(value.to_plain(), name)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _walk(getattr(value, field.name), f"{name}.{field.name}")
    elif hasattr(value, "toarray"):
        yield from _walk(value.toarray(), name)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            yield name, array.astype(np.float64).ravel()
        else:
            yield from _walk(array.tolist(), name)
    elif isinstance(value, Sequence):
        if all(isinstance(item, Real) for item in value):
            yield name, np.array(value, np.float64)
        else:
            for position, item in enumerate(value):
                yield from _walk(item, f"{name}[{position}]")
    else:
        raise InputError(
            f"An output of type {type(value).__name__} cannot be compared. Make the mechanism "
            "return numbers, arrays or text, alone or in lists, sets, dicts or dataclasses."
        )


def _spelled(label: Any) -> str:
    """Equal labels are spelled alike, whatever their NumPy type or order of insertion."""
    if isinstance(label, tuple):
        return f"({', '.join(map(_spelled, label))})"
    if isinstance(label, Set):
        return f"{{{', '.join(sorted(map(_spelled, label)))}}}"
    return repr(label.item() if isinstance(label, np.generic) else label)


def check_size(runs: int, width: int) -> None:
    if runs * width > MAX_VALUES:
        raise InputError(
            f"{runs:,} runs of {width:,} numbers are over the limit of {MAX_VALUES:,} values. "
            "Use fewer runs, or return only the part of the output that the inputs could change."
        )


@dataclass(frozen=True)
class OutputColumns:
    """The columns that each part fills. A part that an output lacks is NaN, and a label 0."""

    widths: dict[str, int]

    @classmethod
    def of(cls, outputs: Sequence[Parts]) -> "OutputColumns":
        widths: dict[str, int] = {}
        seen = Counter[str]()
        for parts in outputs:
            seen.update(parts.keys())
            for name, values in parts.items():
                widths[name] = max(widths.get(name, 0), len(values))
        common = sorted(seen, key=lambda name: (-seen[name], name))
        always = sum(count == len(outputs) for count in seen.values())
        return cls({name: widths[name] for name in common[: always + MAX_LABELS]})

    @property
    def names(self) -> list[str]:
        return ["the length of the output"] + [
            name if width == 1 else f"{name}[{position}]"
            for name, width in self.widths.items()
            for position in range(width)
        ]

    def rows(self, outputs: Sequence[Parts]) -> Floats:
        check_size(len(outputs), 1 + sum(self.widths.values()))
        rows = np.full((len(outputs), 1 + sum(self.widths.values())), np.nan)
        rows[:, 0] = [sum(map(len, parts.values())) for parts in outputs]
        start = 1
        for name, width in self.widths.items():
            if name.startswith("("):
                rows[:, start] = [name in parts for parts in outputs]
            else:
                for row, parts in zip(rows, outputs, strict=True):
                    values = parts.get(name, PRESENT[:0])[:width]
                    row[start : start + len(values)] = values
            start += width
        return rows


@dataclass(frozen=True)
class Score:
    name: str
    of: Callable[[Floats], Floats]
    fitted: bool = True


def fit_scores(first: Floats, second: Floats, names: Sequence[str]) -> Iterator[Score]:
    """Each kind suits another mechanism: a shift, added noise, a choice, or an ordering."""
    pooled = _finite(np.vstack([first, second]))
    varying = np.flatnonzero((pooled != pooled[0]).any(axis=0))
    if not len(varying):
        varying = np.arange(min(len(names), SINGLE_COLUMNS))
    ranked = varying[np.argsort(-_separation(pooled[:, varying], len(first)), kind="stable")]
    for column in ranked[:SINGLE_COLUMNS]:
        yield _column(column, names[column])
    yield from _frequencies(first, second)
    columns = ranked[:JOINT_COLUMNS]
    yield _binned(pooled, len(first), columns)
    if len(columns) > 1:
        yield from _linear(first, second, varying, columns)
        if len(first) >= MIN_TREE_ROWS:
            yield _trees(first[:TREE_ROWS], second[:TREE_ROWS], ranked[:TREE_COLUMNS])


def _finite(values: Floats) -> Floats:
    """A missing value sorts below every other."""
    return np.nan_to_num(values.clip(-HUGE, HUGE), nan=-2 * HUGE, copy=False)


def _separation(pooled: Floats, split: int) -> Floats:
    """For each column, the largest standardised gap between the two distribution functions."""
    levels = [0.01, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 0.99]
    best = np.zeros(pooled.shape[1])
    for cut in np.quantile(pooled, levels, axis=0, method="lower"):
        for side in (pooled < cut, pooled > cut):
            share = side.mean(axis=0)
            gap = np.abs(side[:split].mean(axis=0) - side[split:].mean(axis=0))
            best = np.maximum(best, gap / np.sqrt(share * (1 - share) + 1 / len(pooled)))
    return best


def _column(column: int, name: str) -> Score:
    return Score(name, lambda rows: _finite(rows[:, column]), fitted=False)


def _frequencies(first: Floats, second: Floats) -> Iterator[Score]:
    """The likelihood ratio itself, for outputs that repeat."""

    def keys(rows: Floats) -> Iterator[int]:
        return (hash(row.tobytes()) for row in rows)

    seen, other = Counter(keys(first)), Counter(keys(second))
    if len(seen | other) < 0.9 * (len(first) + len(second)):
        yield Score(
            "the ratio of the output's frequencies",
            lambda rows: np.array([(seen[key] + 1) / (other[key] + 1) for key in keys(rows)]),
        )


def _binned(pooled: Floats, split: int, columns: Ints) -> Score:
    """The log likelihood ratio if columns were independent, from histograms."""
    levels = np.linspace(0, 1, int(np.clip(split ** (1 / 3), 3, 40)) + 1)[1:-1]
    tables = []
    for column in columns:
        values = pooled[:, column]
        cuts = np.unique(np.quantile(values, levels, method="lower"))
        # A value that many runs share gets a bin of its own.
        shared = cuts[[np.count_nonzero(values == cut) > 2 for cut in cuts]]
        cuts = np.union1d(cuts, np.nextafter(shared, -np.inf))
        ours, theirs = (
            np.bincount(cuts.searchsorted(part), minlength=len(cuts) + 1) + 1.0
            for part in (values[:split], values[split:])
        )
        # Shrinking by the chi-squared statistic silences columns that hold only noise.
        evidence = ((ours - theirs) ** 2 / (ours + theirs)).sum()
        chance = len(cuts) + np.sqrt(2 * len(cuts) * np.log(len(columns)))
        if evidence > chance:
            tables.append((column, cuts, np.log(ours / theirs) * (1 - len(cuts) / evidence)))

    def score(rows: Floats) -> Floats:
        terms = (ratio[cuts.searchsorted(_finite(rows[:, at]))] for at, cuts, ratio in tables)
        return sum(terms, np.zeros(len(rows)))

    return Score("a likelihood ratio from histograms", score)


def _linear(first: Floats, second: Floats, varying: Ints, columns: Ints) -> Iterator[Score]:
    """The best tests for Gaussian noise: independent, and correlated as after post-processing."""

    def numbers(rows: Floats, chosen: Ints) -> Floats:
        return np.nan_to_num(rows[:, chosen].clip(-HUGE, HUGE), copy=False)

    def weighted(name: str, chosen: Ints, weights: Floats) -> Score:
        # Not BLAS, whose rounding depends on a row's place.
        return Score(name, lambda rows: (numbers(rows, chosen) * weights).sum(axis=1))

    ours, theirs = numbers(first, varying), numbers(second, varying)
    spread = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / 2)
    spread[spread == 0] = 1
    gap = (ours.mean(axis=0) - theirs.mean(axis=0)) / spread
    yield weighted("a weighted sum of the output", varying, gap / spread)

    at = varying.searchsorted(columns)
    centred = np.vstack([part[:, at] - part[:, at].mean(axis=0) for part in (ours, theirs)])
    centred /= spread[at]
    correlation = centred.T @ centred / len(centred) + 1e-9 * np.eye(len(at))
    weights = np.linalg.solve(correlation, gap[at]) / spread[at]
    yield weighted("a linear discriminant of the output", columns, weights)


def _trees(first: Floats, second: Floats, columns: Ints) -> Score:
    """For what shows only in several columns together."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(
        max_iter=30, learning_rate=0.2, max_leaf_nodes=12, max_bins=32, random_state=0
    )
    rows = _finite(np.vstack([first[:, columns], second[:, columns]]))
    # Threads that wait for each other on a busy machine cost more than these small fits.
    with threadpool_limits(1, "openmp"):
        model.fit(rows, np.arange(len(rows)) < len(first))

    def score(rows: Floats) -> Floats:
        with threadpool_limits(1, "openmp"):
            return model.decision_function(_finite(rows[:, columns]))

    return Score("the score of boosted trees", score)
