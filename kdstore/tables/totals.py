"""Recognising a spreadsheet's closing row of sums, which would pass for a point."""

import re

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.tables.cells import numbers_of
from kdstore.tables.table import Chunk, Faults

_TITLE = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_ROUNDING = 1e-4
_FEWEST_PARTS = 2


class Totals:
    """A town or a firm can be called Total too, so a row counts only if one of its numbers is a sum."""

    def __init__(self, dimensions: int) -> None:
        self._rows, self._sums = 0, np.zeros(dimensions)
        self._previous: list[Chunk] = []

    def closing_row(self, chunk: Chunk, points: Floats, decimal: str) -> Faults:
        """Take note of the next chunk, and return the fault of its last row if that is a row of totals."""
        recent, self._previous = [*self._previous, chunk], [chunk]
        self._rows += len(chunk)
        self._sums += np.sum(points, axis=0, where=np.isfinite(points))
        titled = any(isinstance(cell := cells[-1].as_py(), str) and _TITLE.fullmatch(cell) for cells in chunk.columns)
        if not titled or self._rows <= _FEWEST_PARTS:
            return {}
        is_sum = (points[-1] != 0) & np.isclose(self._sums - points[-1], points[-1], rtol=_ROUNDING, atol=0)
        if is_sum.any() or any(self._sums_column(recent, column, decimal) for column in range(len(chunk.columns))):
            return {len(chunk) - 1: " is a row of totals"}
        return {}

    def _sums_column(self, recent: list[Chunk], column: int, decimal: str) -> bool:
        """Only the coordinates are summed all along. Another column of a long table is judged by its last chunks."""
        values = np.concatenate([numbers_of(chunk.columns[column], decimal, grouped=True) for chunk in recent])
        parts, total = np.nansum(values[:-1]), values[-1]
        if len(values) == self._rows:
            return bool(total and np.isclose(parts, total, rtol=_ROUNDING, atol=0))
        return bool((values[:-1] > 0).mean() > 0.5 and total >= np.nansum(np.abs(values[:-1])))
