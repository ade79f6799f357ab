"""Running compiled kernels side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba.core import config

Result = TypeVar("Result")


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
