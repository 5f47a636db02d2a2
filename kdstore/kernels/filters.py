"""Testing a point against a filter.

A filter is a *program*: an array of integers that holds tests, and then the values that they list. Each test names the
test to go on with if the point passes, and the one if it fails. That is all it takes for and, or and not.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.base.shape import BLOCK, BLOCK_BITS
from kdstore.kernels.columns import NULL, Stored, cell_of, place_of, text_span
from kdstore.kernels.jit import Struct, at, inline, out_of_line, signed, structure
from kdstore.kernels.memory import array_at, viewed_as
from kdstore.kernels.times import read_time
from kdstore.kernels.vector import lowest_bit, prefetch


class Operation(IntEnum):
    RANGE = 0  # the cell's ordinal is from `low` to `high`
    NUMBERS = 1  # it is one of the ascending ordinals in program[low:high]
    TEXTS = 2  # the cell is one of the ascending texts whose bytes have the boundaries in program[low:high]


# The program starts with its tests, and runs from the first. A jump is a test's number, or one of these two ends.
ACCEPT, REJECT = -1, -2
TEST = structure(
    column=np.int64,
    operation=np.int64,
    on_pass=np.int64,
    on_fail=np.int64,
    null_passes=np.int64,
    low=np.int64,
    high=np.int64,
)
TEST_WORDS = TEST.itemsize // 8
MAGNITUDE = 2**63 - 1  # all bits but the sign


class Filter(NamedTuple):
    program: Ints  # empty if every point passes, or if the bitmaps say which do
    columns: Array


@inline
def ordinal_of_float(value: float) -> int:
    """An integer that orders as the float does. Both zeros have the same, and NaN lies beyond the infinities."""
    bits = int(np.float64(value + 0.0).view(np.int64))
    return bits ^ MAGNITUDE if bits < 0 else bits


@inline
def _ordinal(column: Struct, cell: int, position: int) -> int:
    """A cell as an integer that orders as it does. Text is taken for a date or a time."""
    if column.stored == Stored.INT:
        return array_at(column.values, np.int64)[at(cell)]
    if column.stored == Stored.BOOL:
        return signed(array_at(column.values, np.uint8)[at(cell)])
    if column.stored == Stored.TEXT:
        start, stop = text_span(column, cell)
        return read_time(array_at(column.values, np.uint8)[start:stop])[1]
    place = cell * column.axes + column.axis
    if column.by_position:
        place = ((position >> BLOCK_BITS) * column.axes + column.axis) * BLOCK + (position & (BLOCK - 1))
    if column.stored == Stored.FLOAT32:
        return ordinal_of_float(np.float64(array_at(column.values, np.float32)[at(place)]))
    value = array_at(column.values, np.float64)[at(place)]
    if column.lengths.length:
        value = np.float64(np.float32(value * array_at(column.lengths, np.float64)[at(cell)]))
    return ordinal_of_float(value)


@inline
def _is_listed_text(program: Ints, low: int, high: int, column: Struct, cell: int) -> bool:
    """Texts ascend by length and then by their bytes, so that most comparisons need not read the cell."""
    start, stop = text_span(column, cell)
    values, listed = array_at(column.values, np.uint8), viewed_as(program, np.uint8, 8 * len(program))
    high -= 1  # there is one more boundary than texts
    while low < high:
        middle = (low + high) >> 1
        first = program[at(middle)]
        order, byte = (stop - start) - (program[at(middle + 1)] - first), 0
        while order == 0 and byte < stop - start:
            order = signed(values[at(start + byte)]) - signed(listed[at(first + byte)])
            byte += 1
        if order == 0:
            return True
        low, high = (middle + 1, high) if order > 0 else (low, middle)
    return False


@inline
def _passes(test: Struct, program: Ints, column: Struct, record: int, position: int) -> bool:
    cell = cell_of(column, record)
    if cell < 0:
        return test.null_passes != 0
    if test.operation == Operation.TEXTS:
        return _is_listed_text(program, test.low, test.high, column, cell)
    if column.stored == Stored.TEXT and text_span(column, cell)[0] == text_span(column, cell)[1]:
        return False  # empty text is no date
    ordinal = _ordinal(column, cell, position)
    if test.operation == Operation.RANGE:
        return (test.low <= ordinal) & (ordinal <= test.high)
    return place_of(ordinal, program[test.low : test.high]) != NULL


@inline
def start_fetching(filter_: Filter, records: Array, block: int, mask: int) -> None:
    """A block's cells lie far apart. Asking for all at once lets their waits for memory overlap."""
    column, first = filter_.columns[at(viewed_as(filter_.program, TEST, 1)[0].column)], block * BLOCK
    span, size = column.values, 1 if column.stored == Stored.BOOL else 8 * column.axes
    if column.code_bytes:
        span, size = column.codes, column.code_bytes
    elif column.stored == Stored.TEXT:
        span = column.offsets
    memory, valid = array_at(span, np.uint8), array_at(column.valid, np.uint8)
    while mask and not column.by_position:
        record = signed(records[at(first + lowest_bit(mask))])
        mask &= mask - 1
        prefetch(memory, record * size)
        if len(valid):
            prefetch(valid, record)


@inline
def passing_lanes(filter_: Filter, records: Array, block: int, mask: int) -> int:
    """Those of a block's masked lanes that pass."""
    out_of_line()
    program, first, passing = filter_.program, block * BLOCK, 0
    tests = viewed_as(program, TEST, len(program) // TEST_WORDS)
    start_fetching(filter_, records, block, mask)
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        record, jump = signed(records[at(first + lane)]), 0
        while jump >= 0:
            test = tests[at(jump)]
            passed = _passes(test, program, filter_.columns[at(test.column)], record, first + lane)
            jump = test.on_pass if passed else test.on_fail
        passing |= (jump == ACCEPT) << lane
    return passing
