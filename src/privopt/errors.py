"""The errors that privopt raises on purpose. Only the gate's depends on private data."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real


class PrivoptError(Exception):
    """The base class of privopt's errors. The message says what is wrong and how to mend it.

    Examples
    --------
    >>> try:
    ...     po.Range(10, 0)
    ... except po.PrivoptError as error:
    ...     print(error)
    Range needs a low end below its high end, such as Range(0, 10).
    """


class InputError(PrivoptError, ValueError):
    """An argument or a file cannot be used as given. This is also a `ValueError`.

    Examples
    --------
    >>> po.Box(lower=[1, 1], upper=[0, 0])
    Traceback (most recent call last):
    privopt.errors.InputError: Each upper bound must be above its lower bound. Are they swapped?
    """


class RefusedInputError(InputError):
    """A private input was refused, because it may not be clear which rows are whose.

    Nothing was spent. `check` shows where the fault is, and :doc:`/reference/gate` gives the
    remedies. This kind of `InputError` depends on the private rows with no noise, unlike every
    other error, so keep it as secret as the data.

    Examples
    --------
    >>> table = {"id": ["k7Q", "K7q"], "score": [0.2, 0.4]}
    >>> po.coreset(table, person="id", domain=po.Box(0, 1), epsilon=1)
    Traceback (most recent call last):
    privopt.errors.RefusedInputError: Some identifiers differ only in letter case, ...
    """


class BudgetExceededError(PrivoptError):
    """A step would spend more privacy budget than is left, so it was not run.

    The budget may be that of a ledger, a stream, a session of queries or a survey's client.

    Examples
    --------
    >>> ledger = po.Ledger.create("year.ledger", epsilon=1)
    >>> po.coreset([[0.5]], domain=po.Box(0, 1), epsilon=2, ledger=ledger)
    Traceback (most recent call last):
    privopt.errors.BudgetExceededError: ...
    """


class UnusableDataError(PrivoptError):
    """Noisy counts show that most of the data cannot be used, so the release stopped early.

    The message names the main cause. Those counts cost a few percent of the release's budget, which
    stays spent. `check` finds the same problems at no cost.

    Examples
    --------
    >>> metres = np.full((5000, 2), 800.0)
    >>> po.coreset(metres, domain=po.Box([0, 0], [1, 1]), epsilon=1, delta=1e-6)
    Traceback (most recent call last):
    privopt.errors.UnusableDataError: Most rows cannot be used. ...
    """


class LedgerError(InputError):
    """A ledger is missing, damaged or cannot be written, so nothing may be spent from it.

    This is a kind of `InputError`.

    Examples
    --------
    >>> po.Ledger("missing.ledger")
    Traceback (most recent call last):
    privopt.errors.LedgerError: ...
    """


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """A public parameter that is one of a few words."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices[:-1]))
        raise InputError(f"{name} must be {listed} or {choices[-1]!r}, not {value!r}.")


class TooLargeError(InputError, MemoryError):
    """A file needs more memory than there is."""


@contextmanager
def within_memory(path: object) -> Iterator[None]:
    """Name the file whose reading ran out of memory."""
    try:
        yield
    except MemoryError:
        raise TooLargeError(
            f"{path} is too large for the free memory. Check that it is the right file and "
            "undamaged, or free some up."
        ) from None


def check_count(name: str, value: object, most: int) -> int:
    """A public parameter that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, least: float, most: float = math.inf) -> float:
    """A public parameter that measures something."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and least <= number <= most):
        span = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
        raise InputError(f"{name} must be a finite number {span}, not {value!r}.")
    return number
