"""A chunk's coordinates as numbers, with its bad rows refused or left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.base.limits import LARGEST_COORDINATE, SMALLEST_COORDINATE
from kdstore.errors import DataError
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import problem_with, wrong_cells, wrong_points
from kdstore.tables.table import Chunk


@dataclass
class Skipped:
    """The rows that `skip_bad_rows` left out."""

    count: int = 0
    first: str = ""  # what was wrong with the first


def matrix_of(chunk: Chunk, columns: Sequence[int]) -> Array:
    """(rows, columns), with NaN for a cell that is no number."""
    if chunk.is_matrix:
        return chunk.columns.T if list(columns) == list(range(len(chunk.columns))) else chunk.columns[list(columns)].T
    from kdstore.tables.cells import numbers_of

    return np.array([numbers_of(chunk.columns[column], chunk.decimal) for column in columns]).T


def good_rows(
    chunk: Chunk, values: Array, columns: Sequence[int], names: Sequence[str], metric: str, skipped: Skipped | None
) -> Ints | None:
    """The positions to keep, or None for all. A bad row is counted in `skipped`; without that, it is an error."""
    bad = wrong_points(values, METRICS[metric])
    bad[list(chunk.faults)] = True
    if not bad.any():
        return None
    position = int(bad.argmax())
    problem = chunk.faults.get(position) or _problem(chunk, position, values[position], columns, names, metric)
    if skipped is None:
        raise DataError(chunk.place(position) + problem)
    skipped.first = skipped.first or chunk.place(position) + problem.rsplit("; mend it", 1)[0]
    skipped.count += int(bad.sum())
    return np.flatnonzero(~bad)


def _problem(
    chunk: Chunk, position: int, point: Array, columns: Sequence[int], names: Sequence[str], metric: str
) -> str:
    wrong = wrong_cells(point[np.newaxis])[0]
    if not wrong.any():
        return problem_with(point, METRICS[metric])
    column = columns[axis := int(wrong.argmax())]
    cell = chunk.columns[column][position]
    cell = cell.item() if chunk.is_matrix else cell.as_py()
    if np.isfinite(point[axis]):
        what = f"{cell!r:.60} is outside {SMALLEST_COORDINATE:g} to {LARGEST_COORDINATE:g} in size"
    elif cell is None or not str(cell).strip():
        what = "the cell is empty"
    else:
        marks = f" with {chunk.decimal!r} for decimals (--decimal) and no thousands separator"
        what = f"{cell!r:.60} is not a finite number" + marks * (isinstance(cell, str) and bool({*cell} & {*",."}))
    return f", column {column + 1} ({names[column]!r}): {what}; mend it, or give --skip-bad-rows"
