"""A statistical lower bound on any mechanism's privacy loss.

An (ε, δ)-private mechanism has p ≤ e^ε·q + δ, where p and q are the chances of any one event under
two neighbouring inputs. Half of the runs choose the event and the order of the inputs. The other
half are independent of that choice, so their two counts are binomial, and exact one-sided bounds
p ≥ p₀ and q ≤ q₀ each fail with half the allowed chance. When both hold, ε ≥ ln((p₀ − δ)/q₀).

Likewise ρ-zCDP bounds the Rényi divergence of order α between the two coins by αρ, and that
divergence only grows as p and q move apart from p₀ > q₀.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from privopt.audit.binomial import at_least, at_most, wilson_bound
from privopt.audit.scores import OutputColumns, Parts, Score, check_size, fit_scores, parts_of
from privopt.docstrings import documented
from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import check_confidence

MIN_RUNS = 20
MAX_RUNS = 1_000_000
THRESHOLDS = 200
# Events are compared by bounds this wide, so that a rare one seldom wins by luck.
CAUTION = 3.0
ORDERS = 1 + np.geomspace(1e-3, 1e3, 25)
CLAIM = """
    delta : float, default 0
        The δ that the mechanism claims.
    confidence : float, default 0.95
        The probability that the bound holds.
"""

Input = TypeVar("Input")
Measure = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class EpsilonBound:
    """A statistical lower bound on a mechanism's ε, and the evidence for it.

    A bound above the claimed budget refutes the claim. A bound below it proves nothing.

    Attributes
    ----------
    epsilon : float
        The bound. The true ε at `delta` is below it with probability at most 1 − `confidence`.
    rho : float
        A lower bound on the ρ of zero-concentrated differential privacy, from a separate event at
        the same confidence. Use it for Gaussian noise, whose ε shows only in rare events.
    delta, confidence : float
        The values that the audit was given.
    event : str
        The property of an output that best told the two inputs apart.
    hits : tuple of int
        How many of the counted runs had that property, on the first input and on the second.
    counted : int
        The number of runs counted on each input. The other half were used to choose the event.
    ceiling : float
        The largest `epsilon` that this many runs could have shown.

    Examples
    --------
    >>> bound = po.audit.epsilon(len, ["ann"], ["ann", "bo"], runs=200)  # No noise at all.
    >>> bound.counted, bound.epsilon == bound.ceiling
    (100, True)
    """

    epsilon: float
    rho: float
    delta: float
    confidence: float
    event: str
    hits: tuple[int, int]
    counted: int
    ceiling: float

    def __str__(self) -> str:
        return (
            f"With {100 * self.confidence:g}% confidence, epsilon is at least {self.epsilon:.3f} "
            f"at delta {self.delta:g}. Separately, rho is at least {self.rho:.3g}.\n"
            f"Event: {self.event}, in {self.hits[0]:,} and {self.hits[1]:,} of {self.counted:,} "
            f"counted runs. These runs could show at most {self.ceiling:.2f}.\n"
            "A bound above the claimed budget refutes the claim. One below it proves nothing."
        )


@documented(claim=CLAIM)
def epsilon(
    mechanism: Callable[[Input], Any],
    first: Input,
    second: Input,
    *,
    delta: float | None = 0.0,
    confidence: float = 0.95,
    runs: int = 10_000,
) -> EpsilonBound:
    """Bound a mechanism's ε from below, by running it on two neighbouring inputs.

    The audit is not private, so use made-up inputs and no ledger.

    Parameters
    ----------
    mechanism : callable
        A function of one input. It may return numbers, arrays of any length or labels, alone or
        in lists, sets, dicts and dataclasses. Calls must be independent and leave the input
        unchanged. An exception stops the audit: to test one, catch it and return a label.
    first, second : object
        Two neighbouring inputs. Keep them small, and as different as the guarantee allows.
    {claim}
    runs : int, default 10,000
        The number of calls on each input, from 20 to a million. `runs` times the count of numbers
        in one output may be at most 50 million.

    Returns
    -------
    EpsilonBound
        The bound, and the event that shows it.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def count(people):  # It claims ε = 1, but has half the noise that this needs.
    ...     return len(people) + rng.laplace(scale=0.5)
    >>> po.audit.epsilon(count, ["ann"], ["ann", "bo"], runs=2000).epsilon > 1
    True
    """
    if not callable(mechanism):
        raise InputError(
            "mechanism must be a function of one input. For outputs that you have already "
            "drawn, use epsilon_from_outputs."
        )
    delta, confidence = _check_delta(delta), check_confidence(confidence)
    _check_runs(check_count("runs", runs, MAX_RUNS))
    ours, theirs = [], []
    for _ in range(runs):
        ours.append(parts_of(mechanism(first)))
        theirs.append(parts_of(mechanism(second)))
        if len(ours) == 1:
            check_size(runs, sum(map(len, ours[0].values())))
    return _bound(*_tabulate(ours, theirs), delta, confidence)


@documented(claim=CLAIM)
def epsilon_from_outputs(
    first: Iterable[Any],
    second: Iterable[Any],
    *,
    delta: float | None = 0.0,
    confidence: float = 0.95,
) -> EpsilonBound:
    """Bound a mechanism's ε from below, from outputs that you have already drawn.

    Parameters
    ----------
    first, second : list or array
        Equally many independent outputs on each of two neighbouring inputs, with one run in each
        row. There must be at least 20 rows, and at most 50 million numbers on each side. Two runs
        may share a random seed only if they are in the same row of `first` and `second`.
    {claim}

    Returns
    -------
    EpsilonBound
        The bound, and the event that shows it.

    See Also
    --------
    privopt.audit.epsilon : Runs the mechanism for you, and lists the kinds of output.

    Examples
    --------
    >>> noise = np.random.default_rng(0).laplace(scale=0.5, size=(2, 2000))
    >>> po.audit.epsilon_from_outputs(10 + noise[0], 11 + noise[1]).epsilon > 1
    True
    """
    delta, confidence = _check_delta(delta), check_confidence(confidence)
    ours, theirs = _listed(first), _listed(second)
    if len(ours) != len(theirs):
        raise InputError(f"Give equally many outputs, not {len(ours):,} and {len(theirs):,}.")
    _check_runs(len(ours))
    # Outputs may have been saved in sorted order. Both sides take the same shuffle, since runs in
    # the same row may share a seed, and then one must not be fitted while the other is counted.
    order = np.random.default_rng(0).permutation(len(ours))
    if _is_numeric(ours) and _is_numeric(theirs) and ours.shape == theirs.shape:
        width = ours[0].size
        check_size(len(ours), width)
        rows = [side.reshape(-1, width)[order].astype(np.float64) for side in (ours, theirs)]
        return _bound(
            rows[0], rows[1], OutputColumns({"output": width}).names[1:], delta, confidence
        )
    parts = [[parts_of(side[at]) for at in order] for side in (ours, theirs)]
    return _bound(*_tabulate(*parts), delta, confidence)


def _listed(outputs: Any) -> Any:
    if isinstance(outputs, str | bytes | Set | Mapping) or not isinstance(outputs, Iterable):
        raise InputError("Give the outputs on each input as a list or an array, one to a row.")
    if hasattr(outputs, "__array__"):
        return np.atleast_1d(np.asarray(outputs))
    listed = list(outputs)
    return np.array(listed) if all(isinstance(each, Real) for each in listed) else listed


def _is_numeric(outputs: Any) -> bool:
    return isinstance(outputs, np.ndarray) and outputs.dtype.kind in "biuf" and outputs.size > 0


def _check_delta(delta: float | None) -> float:
    if delta is not None and not (isinstance(delta, Real) and 0 <= delta < 1):
        raise InputError(f"delta must be from 0 to below 1, not {delta!r}.")
    return float(delta or 0)


def _check_runs(runs: int) -> None:
    if runs < MIN_RUNS:
        raise InputError(f"An audit needs at least {MIN_RUNS} runs on each input, not {runs}.")


def _tabulate(ours: list[Parts], theirs: list[Parts]) -> tuple[Floats, Floats, list[str]]:
    uncounted = len(ours) // 2
    layout = OutputColumns.of(ours[:uncounted] + theirs[:uncounted])
    return layout.rows(ours), layout.rows(theirs), layout.names


@dataclass(frozen=True)
class _Event:
    """The score is at least the threshold, or at most it. `likelier` is the input, 0 or 1."""

    score: Score
    threshold: float
    above: bool
    likelier: int

    def hits(self, rows: Floats) -> int:
        values = self.score.of(rows)
        return int((values >= self.threshold if self.above else values <= self.threshold).sum())

    def __str__(self) -> str:
        return f"{self.score.name} {'>=' if self.above else '<='} {self.threshold:.6g}"


def _bound(
    ours: Floats, theirs: Floats, names: Sequence[str], delta: float, confidence: float
) -> EpsilonBound:
    fitted, chosen = len(ours) // 4, len(ours) // 2
    counted, failure = len(ours) - chosen, (1 - confidence) / 2

    def log_ratio(likely: Floats, unlikely: Floats) -> Floats:
        return np.log(np.maximum(likely - delta, 1e-300) / unlikely)

    scored = []
    for score in fit_scores(ours[:fitted], theirs[:fitted], names):
        span = slice(fitted if score.fitted else 0, chosen)
        scored.append((score, np.sort(score.of(ours[span])), np.sort(score.of(theirs[span]))))

    def shown(measure: Measure, likely: int, unlikely: int) -> float:
        low, high = at_least(likely, counted, failure), at_most(unlikely, counted, failure)
        return max(0.0, float(measure(np.array([low]), np.array([high]))[0]))

    def test(measure: Measure) -> tuple[float, _Event, tuple[int, int]]:
        candidates = (found for sample in scored for found in _best_events(*sample, measure))
        event = max(candidates, key=lambda found: found[0])[1]
        hits = event.hits(ours[chosen:]), event.hits(theirs[chosen:])
        return shown(measure, hits[event.likelier], hits[1 - event.likelier]), event, hits

    bound, event, hits = test(log_ratio)
    ceiling = shown(log_ratio, counted, 0)
    return EpsilonBound(
        bound, test(_least_rho)[0], delta, confidence, str(event), hits, counted, ceiling
    )


def _best_events(
    score: Score, ours: Floats, theirs: Floats, measure: Measure
) -> Iterator[tuple[float, _Event]]:
    """For each tail of the sorted scores and each order of the inputs, the best threshold."""
    runs = len(ours)
    ranks = np.unique(np.geomspace(1, runs, THRESHOLDS // 4).astype(np.int64)) - 1
    cuts = np.unique([side[at] for side in (ours, theirs) for at in (ranks, runs - 1 - ranks)])
    for above in (True, False):
        hits: list[Ints] = [
            runs - side.searchsorted(cuts) if above else side.searchsorted(cuts, "right")
            for side in (ours, theirs)
        ]
        for likelier in (0, 1):
            likely, unlikely = hits[likelier], hits[1 - likelier]
            merit = measure(
                wilson_bound(likely, runs, -CAUTION), wilson_bound(unlikely, runs, CAUTION)
            )
            best = int(merit.argmax())
            yield merit[best], _Event(score, float(cuts[best]), above, likelier)


def _least_rho(likely: Floats, unlikely: Floats) -> Floats:
    """The largest Dα/α between two coins. If they are not apart, their negative gap."""
    p, q = (chance.clip(1e-15, 1 - 1e-15)[:, None] for chance in (likely, unlikely))
    divergences = [
        np.logaddexp(
            ORDERS * np.log(x) + (1 - ORDERS) * np.log(y),
            ORDERS * np.log1p(-x) + (1 - ORDERS) * np.log1p(-y),
        )
        for x, y in ((p, q), (q, p))
    ]
    rho = (np.maximum(*divergences) / (ORDERS * (ORDERS - 1))).max(axis=1)
    return np.where(likely > unlikely, rho, likely - unlikely)
