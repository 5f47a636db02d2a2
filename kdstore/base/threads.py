"""Sharing work between threads, in stretches short enough for Ctrl-C to work."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from kdstore.base.interrupts import current_interrupt
from kdstore.base.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_SHARING = 0.0004  # seconds of work below which waking a thread gains nothing
STRETCH = 0.02  # seconds


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(32, 4 * usable_cores()), thread_name_prefix="kdstore")


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has the pool but not its threads


def _together(step: Callable[[], bool], threads: int) -> None:
    """Call `step` on this thread and helpers until it returns False, or one of them fails."""
    failed, interrupt = False, current_interrupt()

    def work() -> None:
        nonlocal failed
        try:
            while not failed and step():
                interrupt.check()
        except BaseException:
            failed = True
            raise

    if threads <= 1:
        work()
        return
    helpers = [_pool().submit(interrupt.run, work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


def for_each(task: Callable[[Item], object], items: Iterable[Item], threads: int | None) -> None:
    waiting = list(items)[::-1]
    if len(waiting) == 1 or threads == 1:
        interrupt = current_interrupt()
        while waiting:
            task(waiting.pop())
            interrupt.check()
        return

    def step() -> bool:
        try:
            item = waiting.pop()
        except IndexError:
            return False
        task(item)
        return True

    _together(step, min(threads or usable_cores(), len(waiting)))


def for_spans(task: Callable[[int, int], object], count: int, threads: int | None, first: int) -> None:
    """Cover range(count) with calls of task(start, stop). The time of the first, short span sizes the others."""
    if count <= first:
        task(0, count)
        return
    began = time.perf_counter()
    task(0, first)
    each = max(time.perf_counter() - began, 1e-6) / first
    if each * (count - first) < WORTH_SHARING:
        task(first, count)
        return
    sharers, taken, lock = min(threads or usable_cores(), count - first), first, threading.Lock()

    def step() -> bool:
        nonlocal taken, each
        with lock:
            # Spans shrink towards the end, so that the threads finish together.
            fair = max((count - taken) / (2 * sharers - 1), WORTH_SHARING / 2 / each)
            start = taken
            taken = stop = min(count, start + int(min(STRETCH / each, fair, 16 * start)) + 1)
        if start == stop:
            return False
        began = time.perf_counter()
        task(start, stop)
        each = max(time.perf_counter() - began, 1e-6) / (stop - start)
        return True

    _together(step, sharers)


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
