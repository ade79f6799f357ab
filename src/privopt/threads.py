"""Running compiled kernels side by side."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from numba.core import config

Result = TypeVar("Result")

_limiting = threading.Lock()


def thread_count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS where that is set."""
    return int(config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_threads(task: Callable[[int], Result], count: int) -> list[Result]:
    """Return [task(0), ..., task(count - 1)]. No thread outlives the call, so forks are safe."""
    workers = min(count, thread_count())
    if workers <= 1:
        return [task(index) for index in range(count)]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(task, range(count)))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that has its own threads, or whose matrices are too small to gain from more.

    BLAS may have one setting for the whole process. So one caller at a time changes it, or a second
    would take the first one's limit for the setting to put back.
    """
    with ExitStack() as stack:
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        yield


@lru_cache(1)
def _libraries(modules: int) -> Any:
    """Finding them takes milliseconds, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
