"""Turning columns into JSON records. A JSON library writes the values; this only interleaves them with their keys."""

from typing import Any

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.kernels.columns import DAMAGED, NULL, cell_of, text_span
from kdstore.kernels.jit import Struct, at, inline, kernel, signed
from kdstore.kernels.memory import array_at

LISTED = -1  # in place of a column's number: the member's values are in the lists
GAVE_UP = -1
QUOTE, BACKSLASH, COMMA, SPACE, CLOSE_LIST, CLOSE_RECORD = b'"\\, ]}'
NULL_TEXT = tuple(b"null")
Bytes = Any  # bytes or a bytearray


@inline
def _value_end(lists: Bytes, place: int) -> int:
    """Where the number, word or string that starts at a place ends."""
    if lists[at(place)] != QUOTE:
        while lists[at(place)] != COMMA and lists[at(place)] != CLOSE_LIST:
            place += 1
        return place
    place += 1
    while lists[at(place)] != QUOTE:
        place += 1 + (lists[at(place)] == BACKSLASH)
    return place + 1


@inline
def _copy(source: Bytes, start: int, stop: int, target: Bytes, size: int) -> int:
    for place in range(start, stop):
        target[at(size + place - start)] = source[at(place)]
    return size + stop - start


@inline
def _copy_cell(column: Struct, record: int, target: Bytes, size: int, room: int) -> int:
    cell = cell_of(column, record)
    if cell == NULL:
        for place in range(len(NULL_TEXT)):
            target[at(size + place)] = NULL_TEXT[place]
        return size + len(NULL_TEXT)
    start, stop = text_span(column, cell) if cell >= 0 else (DAMAGED, DAMAGED)
    if start == DAMAGED or size + stop - start > room:
        return GAVE_UP
    text, plain = array_at(column.values, np.uint8), True
    for place in range(start, stop):
        target[at(size + 1 + place - start)] = byte = text[at(place)]
        plain &= (byte >= SPACE) & (byte != QUOTE) & (byte != BACKSLASH)
    target[at(size)] = target[at(size + 1 + stop - start)] = QUOTE
    return size + stop - start + 2 if plain else GAVE_UP


@kernel
def write_records(
    keys: Bytes, members: Ints, lists: Bytes, columns: Array, records: Ints, count: int, cursors: Ints, target: Bytes
) -> int:
    """Write `count` records, each behind a comma, and return their size.

    A member is a row of `members`: where the text before its value ends in `keys`, and a text column's number or
    LISTED. `lists` is a JSON array with an array for each LISTED one. `cursors` is scratch, one for each member.
    `target` has room for the lists, and for the keys and a null for each member of each record. Text is copied from
    its column into what room is left. If that runs out, or a cell is damaged or needs an escape, the result is GAVE_UP.
    """
    place = len("[[")
    for member in range(len(members)):
        cursors[at(member)] = place
        if members[at(member), 1] == LISTED:
            for _ in range(count):
                place = _value_end(lists, place) + 1
            place += len(",[")
    size, spare = 0, len(target) - len(lists) - count * (len(keys) + len(NULL_TEXT) * len(members) + 1)
    for record in range(count):
        key_start = 0
        for member in range(len(members)):
            key_stop, number = members[at(member), 0], members[at(member), 1]
            size, key_start = _copy(keys, key_start, key_stop, target, size), key_stop
            if number == LISTED:
                stop = _value_end(lists, cursors[at(member)])
                size, cursors[at(member)] = _copy(lists, cursors[at(member)], stop, target, size), stop + 1
                continue
            end = _copy_cell(columns[at(number)], signed(records[at(record)]), target, size, size + spare)
            if end == GAVE_UP:
                return GAVE_UP
            spare, size = spare - max(end - size - len(NULL_TEXT), 0), end
        target[at(size)] = CLOSE_RECORD
        size += 1
    return size
