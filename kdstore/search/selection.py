"""Turning a filter into the two bitmaps that the traversal reads: one pass over the columns it names."""

from collections.abc import Callable

import numpy as np

from kdstore.base.arrays import Array, Ints, spans
from kdstore.base.column import DTYPES, Column
from kdstore.base.shape import ceil_div
from kdstore.interface.filters import Between, Condition
from kdstore.kernels.cells import mark_passing
from kdstore.storage.store import Store

CHUNK = 2**17


def select(store: Store, where: tuple[Condition, ...]) -> tuple[Array, Array]:
    """Tree.passing and Tree.live."""
    shape = store.header.shape
    matches = np.empty(ceil_div(shape.points, 8), np.uint8)
    passing, live = np.zeros(shape.blocks, np.uint16), np.zeros(shape.level_starts[-1], np.uint8)
    with store.reading_ahead():
        tests = [_test(store, condition) for condition in where]
        for start, stop in spans(shape.points, CHUNK):
            records = np.arange(start, stop)
            matches[start // 8 : ceil_div(stop, 8)] = _bits(np.logical_and.reduce([test(records) for test in tests]))
        mark_passing(store.arrays["rows"], matches, shape.leaf_size, passing, live)
    starts = shape.level_starts
    for height in range(2, shape.height + 1):
        live[starts[height] : starts[height + 1]] = _bits(live[starts[height - 1] : starts[height]] != 0)
    return passing, live


def _bits(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little")


def _test(store: Store, condition: Condition) -> Callable[[Ints], Array]:
    info, name = store.header.info, condition.column
    if name != info.label:
        return lambda records: _matches(store.columns([name], records)[name], condition)
    codes = (np.arange(start, stop) - 1 for start, stop in spans(info.class_count + 1, CHUNK))
    by_class = np.concatenate([_matches(store.classes(chunk), condition) for chunk in codes])
    return lambda records: by_class[store.class_codes(records) + 1]


def _matches(column: Column, condition: Condition) -> Array:
    allowed = condition.allowed
    if isinstance(allowed, Between):
        found = (column.values >= allowed.low) & (column.values <= allowed.high)
    elif column.kind == "text":
        found = _text_in(column, [value for value in allowed if isinstance(value, str)])
    else:
        numbers = [value for value in allowed if isinstance(value, int | float)]
        if column.kind != "float":
            low, high = (0, 2) if column.kind == "bool" else (-(2**63), 2**63)
            numbers = [value for value in numbers if low <= value < high and value == int(value)]
        found = np.isin(column.values, np.array(numbers, DTYPES[column.kind]))
    if column.valid is None:
        return found
    return np.where(column.valid, found, not isinstance(allowed, Between) and None in allowed)


def _text_in(column: Column, texts: list[str]) -> Array:
    import pyarrow.compute as pc

    found = pc.is_in(column.to_arrow(), value_set=Column.of_texts(texts).to_arrow())
    return Column.from_arrow(found).values.view(bool)
