"""Letting a process that is told to end tidy up first, as it does after Ctrl-C."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# What schedulers and `docker stop` send, and a terminal that closes. Windows lacks the second.
ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def interruptible() -> Iterator[None]:
    """Inside, these signals raise KeyboardInterrupt. On leaving, they end the process as usual.

    A program's own handler is left alone. Only the main thread may set one.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in ENDING if on_main_thread and signal.getsignal(n) is signal.SIG_DFL]
    process, received = os.getpid(), []

    def interrupt(number: int, frame: object) -> None:
        if os.getpid() != process:  # A forked worker has nothing of ours to tidy.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        received.append(number)
        if len(received) == 1:  # `timeout` sends two, and the second must not stop the tidying.
            raise KeyboardInterrupt

    try:
        for number in unhandled:
            signal.signal(number, interrupt)
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            signal.raise_signal(received[0])
