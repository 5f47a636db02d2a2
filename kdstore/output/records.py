"""Results as JSON records, without Arrow, whose cost for each call would outweigh a lookup."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import orjson

from kdstore.base.arrays import INT64, Ints
from kdstore.base.text import json_escaped
from kdstore.interface.index import Index
from kdstore.kernels.columns import COLUMN
from kdstore.kernels.jit import entry_for
from kdstore.kernels.records import GAVE_UP, LISTED, write_records
from kdstore.search.single import TreeIndex

NO_ROWS = np.empty(0, np.int64)
_WRITE, _NO_COLUMNS = entry_for(write_records), np.empty(0, COLUMN)
_TEXT_BYTES, _SPARE_BYTES = 64, 1024  # of room, for each cell and on top


def as_json(value: Any) -> bytes:
    return _harmless(orjson.dumps(value))


def _harmless(data: bytes) -> bytes:
    """No character of a user's text can steer the terminal that shows it."""
    if data.isascii() and b"\x7f" not in data:
        return data
    text = data.decode()
    return data if text.isprintable() else json_escaped(text).encode()


class RecordWriter:
    """For one index and one set of titles, the last of which belong to its `stored` columns."""

    def __init__(self, index: Index, titles: Sequence[str], stored: Sequence[str], in_place: bool = True) -> None:
        """`in_place` lets the text of a single tree go straight from its file into the records."""
        self._index, self.titles, self._stored = index, titles, stored
        self._store = index.store if isinstance(index, TreeIndex) and in_place else None
        kinds, numbers = index.info.kinds, self._store.numbers if self._store else {}
        sources = [numbers.get(name, LISTED) if kinds[name] == "text" else LISTED for name in stored]
        self._listed = [name for name, source in zip(stored, sources, strict=True) if source == LISTED]
        keys = [b"," + orjson.dumps(title) + b":" for title in titles]
        keys[0] = b",{" + keys[0][1:]
        self._keys = b"".join(keys)
        sources = [LISTED] * (len(titles) - len(stored)) + sources
        self._members = np.array(list(zip(accumulate(map(len, keys)), sources, strict=True)))
        self.room = len(self._keys) + len("null") * len(keys) + 1 + _TEXT_BYTES * (len(stored) - len(self._listed))

    @staticmethod
    def warm() -> None:
        _WRITE.call(b"", np.empty((0, 2), np.int64), b"", _NO_COLUMNS, NO_ROWS, 0, NO_ROWS, bytearray())

    def write(self, own: list[Any], rows: Ints = NO_ROWS) -> bytes:
        """At least one record, each behind a comma. `own` has a list or a contiguous array for each other title."""
        count, store, values = len(own[0]), self._store, own
        if self._listed:
            values = own + [column.to_list() for column in self._index.answer_take(rows, self._listed).values()]
        lists = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)  # NaN and the infinities become null
        columns, records = (store.described, store.records_of(rows)) if store else (_NO_COLUMNS, rows)
        target, cursors = bytearray(len(lists) + count * self.room + _SPARE_BYTES), np.empty(len(self.titles), INT64)
        size = _WRITE.call(self._keys, self._members, lists, columns, records, count, cursors, target)
        if size != GAVE_UP:
            try:
                return _harmless(bytes(target[:size]))
            except UnicodeDecodeError:
                pass  # reading the column will say how it is damaged
        return RecordWriter(self._index, self.titles, self._stored, in_place=False).write(own, rows)
