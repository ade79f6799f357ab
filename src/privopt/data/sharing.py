"""Sharing a stream of work among threads."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def share_out(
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
