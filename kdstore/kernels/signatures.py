"""Every kernel, with arguments of each set of types that it is called with. A wheel holds the code for these.

Only the arguments' types count. A call that is missing here still works, but compiles on demand.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kdstore.base.arrays import Array
from kdstore.base.units import MEASURE
from kdstore.kernels import audit, batch, cells, columns, mapping, moments, order, pack, partition, routing, units, vote
from kdstore.kernels.lookup import KEY_TABLE, fill_entries, find_rows
from kdstore.kernels.norms import Euclidean, Minkowski
from kdstore.kernels.records import write_records
from kdstore.kernels.sketch import Sketch, sketch_blocks
from kdstore.kernels.sweep import MEMBER, Sweep, sweep_nearest
from kdstore.kernels.times import kind_of_times
from kdstore.kernels.tree import handle_type

Call = tuple[Any, ...]  # a kernel, and then its arguments

REALS = np.dtype(np.float32), np.dtype(np.float64)


def _array(dtype: Any, dimensions: int = 1) -> Array:
    return np.empty((0,) * dimensions, dtype)


_FLOATS, _FLOAT_TABLE, _INTS, _INT_TABLE = _array("f8"), _array("f8", 2), _array("i8"), _array("i8", 2)
_FLAGS, _BYTES, _SHORTS, _WORDS, _COLUMNS = map(_array, ("?", "u1", "u2", "u4", columns.COLUMN))
_SKETCH = Sketch(_FLOATS, _FLOAT_TABLE, _array("u4", 3))
_NORMS = Euclidean(), Minkowski(1.0, _FLOATS, 0, 1.0)


def calls() -> Iterator[Call]:
    for real in REALS:
        yield from _searching(_array(handle_type(real)))
        yield from _on_points(real)
    yield from _on_cells()
    yield from _on_results()
    yield from _routing()


def _searching(handle: Array) -> Iterator[Call]:
    wanted, stretch = batch.Wanted(MEASURE), ((handle, _INTS), batch.Order(), 0, 0, 0, batch.new_scratch(1))
    for norm in _NORMS:
        yield batch.find_nearest, (norm, _FLOAT_TABLE, wanted, _FLOAT_TABLE, _INT_TABLE), *stretch
        yield batch.count_within, (norm, _FLOAT_TABLE, wanted, _INTS, _INTS, (0, 0), False), *stretch
        yield batch.sum_shells, (norm, _FLOAT_TABLE, wanted, _FLOATS, _FLOATS, _FLOATS, _FLOATS), *stretch
    sweep = Sweep(_INTS, _SKETCH, False, 0.0, _array("u4", 2), _array(MEMBER), _FLOATS, 0)
    yield sweep_nearest, handle, _INTS, _FLOAT_TABLE, wanted, sweep, _FLOAT_TABLE, _INT_TABLE
    yield batch.mark_passing, handle, _INTS, _SHORTS, 0, 0, 0
    yield batch.mark_records, handle, _INTS, _SHORTS, 0, _INTS, _SHORTS, _BYTES
    yield batch.mark_live, handle, _INTS, _BYTES
    yield audit.audit_leaves, handle, _INTS, 0, 0


def _on_points(real: np.dtype[Any]) -> Iterator[Call]:
    values, points, blocks = _array(real), _array(real, 2), _array(real, 3)
    boxes, first_records = _array(real, 4), _array("u4", 2)
    slots, rule = partition.Slots(points, _array("u4", 2)), partition.Rule(0, 0, 0, 0)
    yield batch.all_in_range, points
    yield partition.fill_slots, points, slots, 0
    yield partition.split_nodes, slots, rule, 0, 0, _SHORTS, values, _FLOATS, _INTS
    yield partition.axis_for, slots, rule, _FLOATS
    yield partition.select_slot, slots, 0, 0, _INTS
    yield partition.partition_slots, slots, 0, 0.0, 0
    yield pack.pack_leaves, slots, 0, blocks, _WORDS, boxes, first_records, values
    yield pack.enclose_nodes, boxes, first_records, boxes, first_records
    yield pack.gather_points, blocks, _WORDS, _SHORTS, 0, _INTS, _FLOAT_TABLE
    yield order.find_homes, _SHORTS, values, 0, _FLOAT_TABLE, _INTS, 0, 0
    yield sketch_blocks, blocks, _SKETCH


def _on_cells() -> Iterator[Call]:
    yield mapping.map_points, mapping.Mapping(0, _FLOAT_TABLE, 0), _FLOAT_TABLE, _FLOAT_TABLE
    yield moments.add_moments, _FLOAT_TABLE, _INT_TABLE, _INT_TABLE
    yield pack.fill_locator, _WORDS, 0, 0, 0, _SHORTS
    yield audit.imbalance, _WORDS, _SHORTS, 0, 0, 0
    yield columns.find_records, _INTS, _INTS, _INTS
    yield columns.gather_codes, _COLUMNS, 0, _INTS, _INTS
    yield columns.gather_texts, _COLUMNS, 0, _INTS, _BYTES, _INTS, _FLAGS
    for found in (_INTS, _FLOATS, _BYTES):
        yield columns.gather_numbers, _COLUMNS, 0, _INTS, found, _FLAGS
    yield fill_entries, _BYTES, _INTS, 0, _array("u8")
    yield find_rows, _array(KEY_TABLE), _BYTES, _INTS, 0, _INTS
    yield kind_of_times, _COLUMNS, 0, 0
    yield cells.rearrange_text, _BYTES, _INTS, _INTS, _BYTES
    yield write_records, b"", _INT_TABLE, b"", _COLUMNS, _INTS, 0, _INTS, b""


def _on_results() -> Iterator[Call]:
    yield order.sort_by_home, _INTS, 0, _WORDS, _INTS
    yield order.are_in_order, _INTS
    yield batch.to_offsets, _INTS, 0, _INTS
    yield units.to_bounds, _FLOATS, MEASURE, _FLOATS
    yield units.to_distances, _FLOATS, MEASURE
    yield cells.records_to_rows, _INTS, 0, _INTS, 0, 0
    yield cells.write_pairs, _WORDS, _INTS, _INT_TABLE
    yield cells.drop_own, _FLOAT_TABLE, _INT_TABLE, _INTS, _INTS, _FLOAT_TABLE, _INT_TABLE
    yield vote.count_votes, _FLOAT_TABLE, _INTS, False, False, _INTS, _FLOATS, _INTS, _INTS, _FLOATS
    yield vote.average, _FLOAT_TABLE, _FLOATS, _FLAGS, 0.0, _FLOATS


def _routing() -> Iterator[Call]:
    extents, lists = routing.Extents(_FLOATS, 0, _INTS, _INTS), routing.Lists(_FLOATS, _INTS, _INTS, 0)
    yield routing.find_cells, _INTS, _FLOATS, _INTS, _FLOAT_TABLE, _INTS, _SHORTS
    for norm in _NORMS:
        yield routing.mark_homes, extents, norm, _FLOAT_TABLE, _array("u1", 2), 0, 0
        yield routing.mark_reached, extents, norm, _FLOAT_TABLE, _FLOATS, _INTS, _array("u1", 2), 0, 0
    yield routing.place_hits, lists, _INTS, lists, 0, _FLOATS, _INTS, 0, 0
    yield routing.merge_hits, lists, _INTS, lists, 0, 0
