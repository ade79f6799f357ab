"""Signs of life on standard error. They show time alone, never a count of rows."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from privopt.cli.support.output import note
from privopt.numerics.compiling import listeners

# Most commands finish sooner than this, and show nothing.
QUIET_SECONDS = 1.0
# How often a log, which cannot show a spinner, gets a line.
LOG_SECONDS = 30.0
COMPILING = "Compiling a step that has not run on this machine. Later runs will reuse it."


@contextmanager
def working(task: str) -> Iterator[None]:
    """Show the task if it takes long, and say so if it has to wait for compilation."""
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(task, done), daemon=True)
    watcher.start()
    listeners.append(_say_once)
    try:
        yield
    finally:
        listeners.remove(_say_once)
        done.set()
        watcher.join()


def _watch(task: str, done: threading.Event) -> None:
    started = time.monotonic()
    if not sys.stderr.isatty():
        while not done.wait(LOG_SECONDS):
            note(f"{task} ({time.monotonic() - started:.0f} s)")
    elif not done.wait(QUIET_SECONDS):
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

        columns = SpinnerColumn(), task, TimeElapsedColumn()
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
            progress.add_task(task)
            done.wait()


@cache
def _say_once() -> None:
    note(COMPILING)
