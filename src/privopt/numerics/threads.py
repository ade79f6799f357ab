"""Running work on several threads."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

_limiting = threading.Lock()
Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS where that is set."""
    from numba.core import config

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


def consume_in_threads(
    items: Iterable[Item], work: Callable[[Iterator[Item]], Result], threads: int
) -> list[Result]:
    """Run `work` on each thread, over the items that it is first to take.

    After an error or an interrupt, no thread takes another item.
    """
    waiting, lock, stopped = iter(items), threading.Lock(), threading.Event()

    def taken() -> Iterator[Item]:
        while not stopped.is_set():
            with lock:
                try:
                    item = next(waiting)
                except StopIteration:
                    return
            yield item

    def run() -> Result:
        try:
            return work(taken())
        finally:
            stopped.set()

    if threads <= 1:
        return [run()]
    # The caller works too. An interrupt is raised there, and so stops the others.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(run) for _ in range(threads - 1)]
        return [run(), *(other.result() for other in others)]
