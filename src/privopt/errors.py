"""The errors that privopt raises on purpose. Only the gate's depends on private data."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real


class PrivoptError(Exception):
    """Base class: the message says what went wrong and how to put it right."""


class InputError(PrivoptError, ValueError):
    """A parameter or a file cannot be used as given."""


class RefusedInputError(InputError):
    """A private input may not be a table of rows that each have one owner. Nothing was spent.

    Unlike every other error, this one depends on the data, so it is the data holder's secret.
    """


class BudgetExceededError(PrivoptError):
    """A step would spend more privacy budget than is left."""


class UnusableDataError(PrivoptError):
    """Noisy counts show that most rows cannot be used, so the release stopped early."""


class LedgerError(InputError):
    """A ledger is missing, damaged or cannot be written, so nothing may be spent from it."""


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
