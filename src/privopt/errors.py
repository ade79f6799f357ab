"""The errors that privopt raises on purpose. No message depends on a value in private data."""

from numbers import Integral


class PrivoptError(Exception):
    """Base class: the message says what went wrong and how to put it right."""


class InputError(PrivoptError, ValueError):
    """A parameter or a file cannot be used as given."""


class BudgetExceededError(PrivoptError):
    """A step would spend more privacy budget than is left."""


class UnusableDataError(PrivoptError):
    """Noisy counts show that most rows cannot be used, so the release stopped early."""


class LedgerError(InputError):
    """A ledger is missing, damaged or cannot be written, so nothing may be spent from it."""


def check_count(name: str, value: object, most: int) -> int:
    """A public parameter that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
    return int(value)
