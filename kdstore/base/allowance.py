"""Working through rows in pieces that hold a bounded amount of text.

A cell may be of any length and may be asked for any number of times, and only the code that is about to copy it knows
its size. So that code calls `spend`, which stops a piece that is too large before its memory is taken.
"""

import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from kdstore.errors import PointError

Made = TypeVar("Made")

PIECE_BYTES = 2**23


class TooMuchTextError(Exception):
    def __init__(self, size: int) -> None:
        self.size = size  # at the least


class Allowance:
    __slots__ = ("most", "spent")

    def __init__(self, most: int) -> None:
        self.most, self.spent = most, 0

    def run(self, make: Callable[[], Made]) -> Made:
        earlier = _current.set(self)
        try:
            return make()
        finally:
            _current.reset(earlier)


_current: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def is_limited() -> bool:
    return _current.get() is not None


def bytes_left() -> int:
    allowance = _current.get()
    return sys.maxsize if allowance is None else allowance.most - allowance.spent


def spend(size: int) -> None:
    if allowance := _current.get():
        allowance.spent += size
        if allowance.spent > allowance.most:
            raise TooMuchTextError(allowance.spent)


def in_pieces(count: int, most_rows: int, make: Callable[[int, int], Made]) -> Iterator[tuple[int, Made]]:
    """Cover range(count) with (start, make(start, stop)), at least once. A single row may have any size."""
    start, rows = 0, max(most_rows, 1)
    while True:
        stop = min(start + rows, count)
        allowance = Allowance(PIECE_BYTES if stop - start > 1 else sys.maxsize)
        try:
            made = allowance.run(partial(make, start, stop))
        except TooMuchTextError as error:
            rows = max((stop - start) * PIECE_BYTES // (4 * error.size), 1)
            continue
        except PointError as error:
            raise error.at(start + error.row) from None
        yield start, made
        if (start := stop) >= count:
            return
        if allowance.spent < PIECE_BYTES // 4:
            rows = max(min(2 * rows, most_rows), 1)
