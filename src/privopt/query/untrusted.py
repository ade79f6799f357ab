"""Calling somebody else's function on private values. This is no sandbox.

It stops the ways in which a careless function leaks: errors, warnings, prints and logs. It cannot
stop one that keeps state between calls, writes files or signals through its running time.
"""

import logging
import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from privopt.errors import InputError

Function = Callable[[Any], Any]
STATELESS = (
    "The function was trusted to keep nothing between calls and to have no side effects. "
    "It did not run in a sandbox."
)


def check_function(function: object) -> None:
    if not callable(function):
        raise InputError("function must be callable: it takes one array and returns one number.")


@contextmanager
def silenced() -> Iterator[None]:
    disabled = logging.root.manager.disable
    with (
        Path(os.devnull).open("w", encoding="utf-8", errors="ignore") as sink,
        redirect_stdout(sink),
        redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        logging.disable(logging.CRITICAL)
        try:
            yield
        finally:
            logging.disable(disabled)


def attempt(function: Function, argument: Any) -> float | None:
    """The function's value, or None if it fails or gives anything but one finite number."""
    try:
        value = as_number(function(argument))
    except (Exception, SystemExit):
        return None
    return value if math.isfinite(value) else None


def as_number(result: Any) -> float:
    return float(result.item() if isinstance(result, np.ndarray) else result)
