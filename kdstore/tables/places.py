"""Where each row stood in its file, for errors that show only once all rows are read."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Ints


class _Stretch(NamedTuple):
    """Rows from one file. Their lines mostly advance by one step, so only the exceptions are kept."""

    first_row: int
    origin: str
    step: int
    starts: Ints  # of each run, counted from the first row
    lines: Ints  # of those


class Places:
    def __init__(self) -> None:
        self._stretches: list[_Stretch] = []

    def add(self, first_row: int, origin: str, lines: Ints | range) -> None:
        lines = np.array(lines[:2]) if isinstance(lines, range) else lines
        step = int(lines[-1] - lines[0]) // max(len(lines) - 1, 1)
        starts = np.append(0, np.flatnonzero(np.diff(lines) != step) + 1)
        self._stretches.append(_Stretch(first_row, origin, step, starts, lines[starts]))

    def extend(self, first_row: int, other: "Places") -> None:
        self._stretches += [each._replace(first_row=first_row + each.first_row) for each in other._stretches]

    def of(self, row: int) -> str:
        stretch = self._stretches[bisect_right(self._stretches, row, key=lambda each: each.first_row) - 1]
        run = stretch.starts.searchsorted(row - stretch.first_row, "right") - 1
        return f"{stretch.origin} {stretch.lines[run] + (row - stretch.first_row - stretch.starts[run]) * stretch.step}"
