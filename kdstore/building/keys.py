"""Checking a source's keys, and sorting the entries that find them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kdstore.base.arrays import BYTE, Array
from kdstore.base.column import Column
from kdstore.base.shape import ceil_div
from kdstore.building.spool import Spool
from kdstore.errors import DataError
from kdstore.interface.source import Source
from kdstore.kernels.batch import NO_INTS
from kdstore.kernels.lookup import fill_entries
from kdstore.storage.keys import Keys
from kdstore.storage.store import Store

_ENTRY_BYTES = 16  # while it is sorted
_LEAST_MEMORY = 2**20


def check_key_cells(source: Source, cells: Any, row_of: Callable[[int], int]) -> None:
    """Refuse an empty key in a batch, and one that is neither text nor a whole number."""
    keys = Column.from_arrow(cells.cast("float64") if cells.type == "float32" else cells)
    if keys.valid is not None:
        wrong, problem = ~keys.valid, "is empty"
    elif keys.offsets is not None:
        wrong, problem = np.diff(keys.offsets) == 0, "is empty"
    elif keys.kind == "int":
        return
    else:
        wrong = (keys.values != np.trunc(keys.values)) | (np.abs(keys.values) > 2.0**53) | (keys.kind == "bool")
        problem = f"is {cells[int(wrong.argmax())].as_py()}, and must be text or a whole number"
    if wrong.any():
        raise DataError(f"{source.place_or_row(row_of(int(wrong.argmax())))}: the key {source.key!r} {problem}")


def refuse_repeated_keys(source: Source, stores: Sequence[Store]) -> None:
    if source.key is not None and (repeat := Keys(stores).first_repeat()):
        raise DataError(
            f"{source.place_or_row(repeat.row)}: the key {repeat.key!r:.80} in column {source.key!r} is repeated; "
            f"it is also at {source.place_or_row(repeat.first_row)}"
        )


class KeyEntries:
    """Each piece's entries are cut into ranges of hashes, so that one range of all pieces fits in memory."""

    def __init__(self, spool: Spool, count: int, memory: int) -> None:
        ranges = ceil_div(count * _ENTRY_BYTES, max(memory, _LEAST_MEMORY))
        self._bounds = np.array([2**64 * number // ranges for number in range(1, ranges)], np.uint64)
        self._spool, self._tickets, self._next_record = spool, [list[int]() for _ in range(ranges)], 0

    def add(self, keys: Column) -> None:
        entries = np.empty(len(keys), np.uint64)
        offsets = NO_INTS if keys.offsets is None else keys.offsets
        fill_entries(keys.values.view(BYTE), offsets, self._next_record, entries)
        self._next_record += len(entries)
        if len(self._bounds):
            entries.sort()
        for tickets, part in zip(self._tickets, np.split(entries, entries.searchsorted(self._bounds)), strict=True):
            tickets.append(self._spool.put(part.copy(), part.nbytes))

    def ascending(self) -> Iterator[Array]:
        for tickets in self._tickets:
            entries = np.concatenate(list(map(self._spool.take, tickets)))
            entries.sort()
            yield entries
