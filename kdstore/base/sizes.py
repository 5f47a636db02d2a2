"""Cutting Arrow columns into pieces of a bounded size. Text may be of any length, so a number of rows is no bound."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array, Ints, spans, spans_by_size
from kdstore.base.arrow import to_floats

_WORD = 8  # bytes of a number, or of the offset of a text
_UNUSUAL = 256  # for a cell of a map or a union
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def row_spans(columns: Iterable[Any], count: int, most_bytes: int) -> Iterator[tuple[int, int]]:
    """The (start, stop) of runs of `count` rows that take about `most_bytes`, or are a single row."""
    sizes = sum(map(_cell_bytes, columns))
    if isinstance(sizes, np.ndarray):
        return spans_by_size(sizes, most_bytes)
    return spans(count, int(most_bytes / max(sizes, 1)) or 1)


def picked_bytes(cells: Any, picks: Ints) -> int:
    """About what `cells.take(picks)` would take, for ascending picks."""
    sizes = _cell_bytes(cells[picks[0] : picks[-1] + 1]) if len(picks) else 0
    return int(sizes[picks - picks[0]].sum() if isinstance(sizes, np.ndarray) else sizes * len(picks))


def _cell_bytes(cells: Any) -> Array | float:
    """For each cell or for all alike, once it has a copy of its own of any text that it shares with others."""
    kind = cells.type
    if not len(cells):
        return 0
    if isinstance(kind, pa.BaseExtensionType):
        return _cell_bytes(cells.storage)
    if kind in _TEXTS:
        return _WORD + np.nan_to_num(to_floats(pc.binary_length(cells)))
    if kind in _VIEWS:  # a view is four 32-bit numbers, of which the first is its length
        views = np.frombuffer(cells.buffers()[1], np.int32, 4 * len(cells), 16 * cells.offset)
        return _WORD + views[::4].clip(0).astype(float)
    if pa.types.is_dictionary(kind):
        sizes = _cell_bytes(cells.dictionary)
        return sizes[np.nan_to_num(to_floats(cells.indices)).astype(int)] if isinstance(sizes, np.ndarray) else sizes
    if pa.types.is_struct(kind):
        return sum(map(_cell_bytes, cells.flatten()))
    if isinstance(kind, _LISTS) and not pa.types.is_map(kind):
        return _WORD + np.mean(_cell_bytes(cells.flatten())) * np.nan_to_num(to_floats(pc.list_value_length(cells)))
    if pa.types.is_fixed_size_binary(kind):
        return kind.byte_width
    return _UNUSUAL if pa.types.is_nested(kind) else _WORD
