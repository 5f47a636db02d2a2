"""The checks on arguments that every kind of index shares."""

import math
import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from kdstore.base.arrays import FLOAT64, INT64, Array, Floats, Ints, all_between
from kdstore.base.limits import MAX_RESULTS
from kdstore.base.machine import usable_cores
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.interface.info import IndexInfo
from kdstore.interface.named import by_name
from kdstore.interface.quantities import in_degrees, in_distance_unit
from kdstore.spaces.metrics import METRICS, MINKOWSKI
from kdstore.spaces.ranges import check_coordinates

_SEQUENCES, _NUMBERS = (list, tuple), (float, int)
_PLAIN = (np.ndarray, *_SEQUENCES)
Radii = float | Floats  # one for all queries, or one for each


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if type(value) is int and value >= least:
        return value
    try:
        number = operator.index(value)
    except TypeError:
        number = least - 1
    if number < least or isinstance(value, bool):
        raise UsageError(f"{name} must be a whole number, at least {least}, not {value!r:.40}")
    return number


def threads(count: Any, name: str = "threads") -> int | None:
    """-1 is every core, and -2 all but one."""
    if isinstance(count, int | np.integer) and count < 0:
        return max(1, usable_cores() + 1 + int(count))
    return None if count is None else whole_number(name, count)


def at_least(name: str, value: Any, least: float) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not number >= least:
        raise UsageError(f"{name} must be a number from {least:g} to inf, not {value!r:.40}")
    return number


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r:.40}")
    return value


def minkowski_p(p: Any, metric: str) -> float:
    checked = at_least("p", p, 1)
    if checked != 2 and not METRICS[metric].flat:
        raise UsageError(f"p applies to the {MINKOWSKI.name} metric, not to {metric}; leave p out")
    return checked


def has_labels(info: IndexInfo) -> None:
    if info.label is None:
        raise UsageError("this index has no labels to vote with; build it with --label COLUMN, or labels=")


def result_size(count: int, fix: str) -> None:
    if count > MAX_RESULTS:
        raise LimitError(f"the result would hold {count:,} values, over the limit of {MAX_RESULTS:,}; {fix}")


def numbers(values: Any, what: str) -> Array:
    """An array of real numbers, in whatever dtype and order it came."""
    if type(values) not in _PLAIN and isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise DataError(f"{what} have masked values; fill or drop them")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "fiub":
            return array
        if array.dtype.kind == "O":
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{what} must be numbers, in rows of equal length: {error}") from None
    raise DataError(f"{what} must be real numbers, not {array.dtype}")


def query_matrix(queries: Any, info: IndexInfo) -> Floats:
    """(m, dimensions) float64 in C order. One point may be given flat; named columns are matched by name."""
    width = len(info.coords)
    if type(queries) is not np.ndarray or queries.dtype is not FLOAT64:
        if isinstance(queries, _SEQUENCES):
            queries = numbers(queries, "queries")
        elif type(queries) is not np.ndarray or queries.dtype.kind != "f":
            queries = numbers(in_degrees(by_name(queries, info), info.metric), "queries")
    if queries.shape == (width,):
        queries = queries[None]
    elif queries.ndim != 2 or queries.shape[1] != width:
        queries = _as_rows(queries, width)
    return np.ascontiguousarray(queries, FLOAT64)


def _as_rows(queries: Array, width: int) -> Array:
    if queries.ndim != 2:
        if queries.ndim > 2:
            raise DataError(f"queries must have the shape (count, {width}), not {queries.shape}")
        queries = queries.reshape(-1, width) if width == 1 or not queries.size else queries.reshape(1, -1)
    if queries.shape[1] != width:
        raise DataError(f"the queries have {queries.shape[1]} dimensions, but the index has {width}")
    return queries


def radii(radius: Any, count: int, metric: str) -> Radii:
    if isinstance(radius, _NUMBERS) and 0 <= radius < math.inf:
        return float(radius)
    values = np.ascontiguousarray(numbers(in_distance_unit(radius, metric), "radii"), np.float64)
    if values.ndim != 1 or len(values) not in (1, count):
        raise UsageError(f"give one radius, or one for each of the {count} queries, not {values.size}")
    if not (values >= 0).all():
        raise UsageError(f"a radius must be 0 or more, not {values[~(values >= 0)][0]}")
    return values.item() if len(values) == 1 else values


def box_corners(low: Any, high: Any, info: IndexInfo) -> tuple[Floats, Floats]:
    """Corners may be infinite. Only a longitude or right ascension may run from high to low, around the back."""
    low, high = (query_matrix(corner, info) for corner in (low, high))
    if len(low) != 1 or len(high) != 1 or np.isnan(low).any() or np.isnan(high).any():
        raise DataError("a box takes one low corner and one high corner, without NaN")
    metric = METRICS[info.metric]
    for axis in np.flatnonzero(low[0] > high[0]):
        if not metric.sphere or axis != metric.sphere.around:
            raise DataError(f"the box's low corner is above its high corner in {info.coords[axis]!r}; swap them")
    if metric.sphere:
        corners = np.concatenate([low, high])
        check_coordinates(np.where(np.isinf(corners), 0, corners), "box corner", metric)
    return low[0], high[0]


def row_numbers(rows: Any, row_count: int) -> Ints:
    """Flat and contiguous."""
    array = numbers(rows, "rows").ravel()
    if array.size and array.dtype.kind not in "iu":
        raise DataError(f"rows must be whole numbers, not {array.dtype}")
    if not all_between(array, 0, row_count - 1):
        wrong = array[(array < 0) | (array >= row_count)][0]
        hint = "; that number marks a missing neighbour, so leave it out" if wrong == row_count else ""
        raise DataError(f"there is no row {wrong}: rows run from 0 to {row_count - 1}{hint}")
    return np.asarray(array, INT64)
