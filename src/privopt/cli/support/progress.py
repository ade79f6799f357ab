"""Signs of life on standard error. They show time alone, never a count of rows."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from privopt.cli.support.output import note

# Most commands finish sooner than this, and show nothing.
QUIET_SECONDS = 1.0
# How often a log, which cannot show a spinner, gets a line.
LOG_SECONDS = 30.0
COMPILING = "Compiling a step that has not run on this machine. Later runs will reuse it."


@contextmanager
def working(task: str) -> Iterator[None]:
    """Show the task if it takes long, and say so if it has to wait for compilation."""
    from numba.core import event

    _skip_blas_probe()
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(task, done), daemon=True)
    watcher.start()
    try:
        with event.install_listener("numba:compile", _notice()):
            yield
    finally:
        done.set()
        watcher.join()


def _skip_blas_probe() -> None:
    """Numba imports scipy.linalg to choose how to compile np.convolve, which no kernel uses.

    That is a fifth of a short command's time, so the answer is made "not available".
    """
    probed = "scipy.linalg.cython_blas"
    if probed not in sys.modules:
        sys.modules[probed] = None  # type: ignore[assignment]
        try:
            with suppress(ImportError):
                import_module("numba.np.arraymath")
        finally:
            del sys.modules[probed]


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
def _notice() -> Any:
    """Made on first use, since help must not wait for Numba."""
    from numba.core import event

    class CompilationNotice(event.Listener):
        """Numba sends this event only when its cache does not have the code."""

        given = False

        def on_start(self, event: event.Event) -> None:
            if not self.given:
                self.given = True
                note(COMPILING)

        def on_end(self, event: event.Event) -> None:
            pass

    return CompilationNotice()
