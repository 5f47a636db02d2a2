"""The keys of one file, or of all the shards of a set."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import BYTE, INT64, Ints
from kdstore.base.column import Column
from kdstore.base.shape import ceil_div
from kdstore.kernels.batch import NO_INTS
from kdstore.kernels.jit import entry_for
from kdstore.kernels.lookup import HALF, KEY_TABLE, RECORD_MASK, find_rows
from kdstore.kernels.memory import span_of
from kdstore.storage.store import Store

_FIND_ROWS = entry_for(find_rows)
_ENTRIES_AT_ONCE = 2**20


class Repeat(NamedTuple):
    row: int
    first_row: int
    key: Any


class Keys:
    def __init__(self, stores: Sequence[Store]) -> None:
        info = stores[0].header.info
        self._stores, self._name, self._missing = stores, info.key or "", info.row_count
        self._tables = np.zeros(0 if info.key is None else len(stores), KEY_TABLE)
        for table, store in zip(self._tables, stores, strict=False):
            arrays, group = store.arrays, store.groups[self._name]
            table["entries"], table["source_rows"] = span_of(arrays["keys"]), span_of(arrays.get("source_rows"))
            table["cells"] = span_of(arrays[f"{group}/values"].view(BYTE))
            table["offsets"] = span_of(arrays.get(f"{group}/offsets"))

    def rows_of(self, keys: Column) -> Ints:
        """For keys of the stored kind. An unknown or null one gets the row count."""
        values, offsets = keys.values, keys.offsets
        if offsets is None:
            rows = np.empty(len(values), INT64)
            _FIND_ROWS.call(self._tables, values.view(BYTE), NO_INTS, self._missing, rows)
        else:
            rows = np.empty(len(offsets) - 1, INT64)
            _FIND_ROWS.call(self._tables, values, offsets, self._missing, rows)
        if keys.valid is not None:
            rows[~keys.valid] = self._missing
        return rows

    def first_repeat(self) -> Repeat | None:
        """The first row whose key an earlier row has. Only keys that share a hash are read."""
        windows = ceil_div(sum(store.header.info.points for store in self._stores), _ENTRIES_AT_ONCE)
        starts = (np.arange(windows) * 2**HALF // windows).astype(np.uint64) << HALF
        parts = [
            np.split(store.arrays["keys"], store.arrays["keys"].searchsorted(starts[1:])) for store in self._stores
        ]
        repeats = []
        for window in zip(*parts, strict=True):
            hashes = np.sort(np.concatenate([(entries >> HALF).astype(np.uint32) for entries in window]))
            shared = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
            for store, entries in zip(self._stores, window, strict=True) if len(shared) else ():
                own = entries >> HALF
                suspects = entries[shared.take(shared.searchsorted(own), mode="clip") == own]
                records = np.sort(suspects & RECORD_MASK).astype(np.int64)
                pieces = in_pieces(len(records), len(records), partial(self._repeat_among, store, records))
                repeats += [repeat for _, repeat in pieces if repeat]
                store.release_pages()
        return min(repeats, default=None)

    def _repeat_among(self, store: Store, records: Ints, start: int, stop: int) -> Repeat | None:
        keys = store.gather(store.numbers[self._name], records[start:stop])
        rows, first_rows = store.to_rows(records[start:stop].copy()), self.rows_of(keys)
        for place in np.flatnonzero(rows != first_rows)[:1].tolist():
            return Repeat(int(rows[place]), int(first_rows[place]), keys.part(place, place + 1).to_list()[0])
        return None
