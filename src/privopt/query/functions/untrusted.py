"""Calling somebody else's function on private values. This is no sandbox.

It stops the ways in which a careless function leaks: errors, warnings, prints and logs. It cannot
stop one that keeps state between calls, writes files or signals through its running time.
"""

import ctypes
import logging
import math
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from privopt.errors import InputError

Function = Callable[[Any], Any]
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
