"""Reading cells: the label, stored columns and coordinates, each described in one way."""

from enum import IntEnum

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.kernels.jit import Struct, at, inline, kernel, signed, structure
from kdstore.kernels.memory import SPAN, array_at


class Stored(IntEnum):
    INT = 0
    FLOAT = 1
    BOOL = 2
    TEXT = 3
    FLOAT32 = 4  # only coordinates


COLUMN = structure(
    stored=np.int64,  # a Stored
    cells=np.int64,  # how many there are
    values=SPAN,
    offsets=SPAN,  # for text
    valid=SPAN,  # empty if no cell is null
    # The label's cells are its classes, and each record has a code that says which.
    codes=SPAN,
    code_bytes=np.int64,  # 0 for any other column
    # A coordinate shares its values with the other axes, by record or, in the tree's own points, by position.
    axis=np.int64,
    axes=np.int64,  # 1 for any other column
    by_position=np.int64,
    lengths=SPAN,  # by record, if those points are the directions of float32 vectors
)

NULL, DAMAGED = -1, -2  # in place of a cell's number
HAS_NULLS, NOT_ASCII, NO_ROOM, BAD_CODE, BAD_TEXT = (1 << bit for bit in range(5))  # what a gather met


@inline
def code_of(column: Struct, record: int) -> int:
    if column.code_bytes == 1:
        return signed(array_at(column.codes, np.int8)[at(record)])
    if column.code_bytes == 2:
        return signed(array_at(column.codes, np.int16)[at(record)])
    if column.code_bytes == 4:
        return signed(array_at(column.codes, np.int32)[at(record)])
    return array_at(column.codes, np.int64)[at(record)]


@inline
def cell_of(column: Struct, record: int) -> int:
    """The number of a record's cell, or NULL, as also for a record that does not exist, or DAMAGED."""
    if column.code_bytes:
        code = code_of(column, record) if 0 <= record < column.codes.length else NULL
        return code if NULL <= code < column.cells else DAMAGED
    if not 0 <= record < column.cells or (column.valid.length and not array_at(column.valid, np.uint8)[at(record)]):
        return NULL
    return record


@inline
def text_span(column: Struct, cell: int) -> tuple[int, int]:
    """Where a cell's bytes start and stop. The start is DAMAGED if they are not within the column's."""
    offsets = array_at(column.offsets, np.int64)
    start, stop = offsets[at(cell)], offsets[at(cell + 1)]
    return (start, stop) if 0 <= start <= stop <= column.values.length else (DAMAGED, DAMAGED)


@inline
def _note(cell: int) -> int:
    return 0 if cell >= 0 else HAS_NULLS if cell == NULL else BAD_CODE


@kernel
def gather_codes(columns: Array, number: int, records: Ints, codes: Ints) -> int:
    """The label's class codes. Like the other gathers, it returns the flags of what it met."""
    met = 0
    for place in range(len(records)):
        codes[at(place)] = cell = cell_of(columns[number], records[at(place)])
        met |= _note(cell)
    return met


@kernel
def gather_numbers(columns: Array, number: int, records: Ints, found: Array, valid: Array) -> int:
    """`found` has the column's own type, and gets 0 for null."""
    column, met = columns[number], 0
    values = array_at(column.values, found.dtype)
    for place in range(len(records)):
        cell = cell_of(column, records[at(place)])
        if cell >= 0:
            found[at(place)] = values[at(cell)]
        else:
            found[at(place)] = 0
        valid[at(place)] = cell >= 0
        met |= _note(cell)
    return met


@kernel
def gather_texts(columns: Array, number: int, records: Ints, text: Array, offsets: Ints, valid: Array) -> int:
    """If `text` proves too short, only the offsets are set, and the last of them says how long it must be."""
    column, met, total = columns[number], 0, 0
    values = array_at(column.values, np.uint8)
    for place in range(len(records)):  # measured first, so that the reads of many cells overlap
        cell = cell_of(column, records[at(place)])
        start, stop = text_span(column, cell) if cell >= 0 else (0, 0)
        valid[at(place)] = cell >= 0
        met |= _note(cell) | (BAD_TEXT if start == DAMAGED else 0)
        total += stop - start
        offsets[at(place + 1)] = total
    offsets[0] = 0
    if total > len(text) or met & (BAD_CODE | BAD_TEXT):
        return met | NO_ROOM
    for place in range(len(records)):
        first, length = offsets[at(place)], offsets[at(place + 1)] - offsets[at(place)]
        cell = cell_of(column, records[at(place)])
        if length and cell >= 0:
            start, stop = text_span(column, cell)
            bits = 0
            for byte in range(min(length, stop - start)):  # the same, unless the file is being overwritten
                text[at(first + byte)] = value = values[at(start + byte)]
                bits |= value
            met |= NOT_ASCII if bits >= 0x80 else 0
            met |= BAD_TEXT if text[at(first)] & 0xC0 == 0x80 else 0  # it starts in the middle of a character
    return met


@inline
def place_of(value: int, ascending: Ints) -> int:
    """By bisection, or NULL if it is not there."""
    low, size = 0, len(ascending)
    while size > 1:
        half = size >> 1
        low += half * (ascending[at(low + half)] <= value)
        size -= half
    return low if size and ascending[at(low)] == value else NULL


@kernel
def find_records(source_rows: Ints, rows: Ints, records: Ints) -> None:
    """Each row's record, or NULL if the build skipped it."""
    for place in range(len(rows)):
        records[at(place)] = place_of(rows[at(place)], source_rows)
