"""Finding rows by their keys.

An *entry* has a hash of a key in its high half, and the key's record in its low half. A file's entries ascend, and
hashes are spread evenly, so a hash tells closely where its entry lies.
"""

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.kernels.columns import NULL
from kdstore.kernels.jit import Struct, at, inline, kernel, signed, structure
from kdstore.kernels.memory import SPAN, array_at

KEY_TABLE = structure(
    entries=SPAN,
    cells=SPAN,  # the bytes of the key column's values
    offsets=SPAN,  # empty for whole numbers
    source_rows=SPAN,  # empty where rows are records
)

HALF = 32  # bits
RECORD_MASK = 2**HALF - 1
_NUMBER_BYTES = 8
_GUESSES = 3  # each leaves the square root of the error of the one before
_FNV_BASIS, _FNV_PRIME, _GOLDEN = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


@inline
def _key_span(offsets: Ints, number: int) -> tuple[int, int]:
    """The ends of a key's bytes, for a slice, which stays within its array whatever they are."""
    if len(offsets):
        return offsets[at(number)], offsets[at(number + 1)]
    return number * _NUMBER_BYTES, (number + 1) * _NUMBER_BYTES


@inline
def _hash_of(key: Array) -> int:
    """FNV-1a, whose last bytes hardly reach its high bits until they are mixed once more."""
    state = _FNV_BASIS
    for place in range(len(key)):
        state = (state ^ at(key[at(place)])) * _FNV_PRIME
    return signed(((state ^ (state >> at(HALF))) * _GOLDEN) >> at(HALF))


@inline
def _hash_in(entries: Array, place: int) -> int:
    return signed(entries[at(place)] >> at(HALF))


@inline
def _first_place(entries: Array, wanted: int) -> int:
    """Of the entries whose hash is at least the one wanted."""
    place, found = 0, 0
    for _ in range(_GUESSES):
        place = min(max(place + int((wanted - found) * (len(entries) / 2**HALF)), 0), len(entries) - 1)
        found = _hash_in(entries, place)
    step = 1  # it doubles while it can, as a repeated key makes a long run
    while place > 0 and _hash_in(entries, place - 1) >= wanted:
        step = 2 * step if place > 2 * step and _hash_in(entries, place - 2 * step) >= wanted else 1
        place -= step
    while place < len(entries) and _hash_in(entries, place) < wanted:
        step = 2 * step if place + 2 * step < len(entries) and _hash_in(entries, place + 2 * step) < wanted else 1
        place += step
    return place


@inline
def _are_equal(one: Array, other: Array) -> bool:
    differing = len(one) != len(other)
    for place in range(min(len(one), len(other))):
        differing |= one[at(place)] != other[at(place)]
    return not differing


@inline
def _row_in(table: Struct, key: Array, key_hash: int) -> int:
    """The lowest that has the key, or NULL."""
    entries, source_rows = array_at(table.entries, np.uint64), array_at(table.source_rows, np.int64)
    cells, offsets = array_at(table.cells, np.uint8), array_at(table.offsets, np.int64)
    place = _first_place(entries, key_hash)
    while place < len(entries) and _hash_in(entries, place) == key_hash:
        record = signed(entries[at(place)]) & RECORD_MASK
        start, stop = _key_span(offsets, record) if record < len(entries) else (0, 0)
        if start < stop and _are_equal(cells[start:stop], key):
            return source_rows[at(record)] if len(source_rows) else record
        place += 1
    return NULL


@kernel
def fill_entries(cells: Array, offsets: Ints, first_record: int, entries: Array) -> None:
    for number in range(len(entries)):
        start, stop = _key_span(offsets, number)
        entries[at(number)] = at(_hash_of(cells[start:stop])) << at(HALF) | at(first_record + number)


@kernel
def find_rows(tables: Array, cells: Array, offsets: Ints, missing: int, rows: Ints) -> None:
    """Each key's lowest row in any of the tables."""
    for number in range(len(rows)):
        start, stop = _key_span(offsets, number)
        key, lowest = cells[start:stop], missing
        key_hash = _hash_of(key)
        for table in range(len(tables)):
            row = _row_in(tables[table], key, key_hash)
            lowest = min(lowest, row) if row >= 0 else lowest
        rows[at(number)] = lowest
