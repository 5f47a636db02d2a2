"""Working through a request in short slices.

A slice bounds the results that are held at once, and the pause after it is where other calls get a turn.
"""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from kdstore.errors import PointError
from kdstore.interface.info import IndexInfo

_SLICE_SECONDS = 0.15
_SLICE_RESULTS = 2**20  # bounds what a stalled reader holds
_FIRST_SLICE_TERMS = 20_000_000  # so the first slice is short even if each query scans every coordinate

# Results, each with the position in the request of its first subject. None marks a pause.
Results = Iterable[tuple[int, Any] | None]
Answer = Callable[[int, int], Iterable[tuple[int, Any]]]  # for the subjects from a start to a stop


def sliced(info: IndexInfo, count: int, results_each: int, answer: Answer) -> Results:
    """Answer range(count) in slices, each sized by the time of the one before: big slices search faster."""
    most = max(_SLICE_RESULTS // max(results_each, 8), 1)
    least = min(_FIRST_SLICE_TERMS // (info.points * len(info.coords)) or 1, most)
    start, size, shortest = 0, least, math.inf
    while True:
        spent, resumed = 1e-9, time.perf_counter()
        try:
            for result in answer(start, min(start + size, count)):
                spent += time.perf_counter() - resumed
                yield result
                resumed = time.perf_counter()
        except PointError as error:
            raise error.at(start + error.row) from None
        if (start := start + size) >= count:
            return
        yield None
        shortest = min(shortest, spent)  # bounds the fixed cost of a slice, which smaller ones would only repeat
        growth = min(max(_SLICE_SECONDS, 3 * shortest) / spent, 256)
        size = min(max(int(size * growth), least), most)
