"""Names for the array types in signatures, and small array helpers."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# NumPy takes these as they are, and has to look up `np.int64` each time.
INT64, FLOAT64, BOOL, BYTE = np.dtype(np.int64), np.dtype(np.float64), np.dtype(np.bool_), np.dtype(np.uint8)

ALIGNMENT = 64  # a cache line


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array whose vectors do not straddle cache lines."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -address_of(raw) % ALIGNMENT)


def address_of(array: Array) -> int:
    """Of a contiguous array. The first way takes a quarter of the time, but only a writable buffer."""
    if array.flags.writeable and array.size:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


def offsets_of(counts: Array) -> Ints:
    """(m,) lengths -> (m + 1,) starts, from 0."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def spans(count: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut range(count) into (start, stop) pairs of at most `size`."""
    return ((start, min(start + size, count)) for start in range(0, count, size))


def spans_by_size(sizes: Array, most: float) -> Iterator[tuple[int, int]]:
    """Cut some items into (start, stop) pairs whose sizes add up to at most `most`, or that are a single item."""
    ends, start = np.cumsum(sizes), 0
    while start < len(ends):
        stop = max(start + 1, int(ends.searchsorted(ends[start] - sizes[start] + most, "right")))
        yield start, stop
        start = stop


def all_between(values: Array, least: int, most: int) -> bool:
    """Of flat values. For a handful, as in a one-point call, Python's min and max are five times as fast as NumPy's."""
    if values.size > 32:
        return bool(least <= values.min() and values.max() <= most)
    listed = values.tolist()
    return not listed or (least <= min(listed) and max(listed) <= most)
