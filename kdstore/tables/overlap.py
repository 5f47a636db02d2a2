"""Two stages of a stream at once. Arrow and NumPy release the GIL, so a thread is enough."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with each item's work done on one other thread while the caller's makes the next item.

    Items are made on the caller's thread because that may wait for input, where Ctrl-C must still work.
    """
    with ThreadPoolExecutor(1) as pool:
        running = None
        for item in items:
            finished, running = running, pool.submit(work, item)
            if finished:
                yield finished.result()
        if running:
            yield running.result()
