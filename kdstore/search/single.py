"""An index of one tree, in memory or mapped from a file."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kdstore.arrays import Array, Floats, Ints
from kdstore.column import Column
from kdstore.errors import UsageError, VersionError
from kdstore.filters import Condition
from kdstore.index import Search
from kdstore.search.local import LocalIndex
from kdstore.search.tree import FEW_NEIGHBOURS, TreeSearch, Wanted
from kdstore.storage.reader import open_store
from kdstore.storage.sink import save
from kdstore.storage.store import Store
from kdstore.storage.verify import check_checksums

_NO_OPTIONS = Search(1, 2.0)[1:5]  # all but k and threads


class TreeIndex(LocalIndex):
    def __init__(self, store: Store) -> None:
        self.info, self.space = store.header.info, store.header.space
        self._tree: TreeSearch | None = TreeSearch(store)
        self._direct = self.space.plain and self.info.points == self.info.row_count

    @property
    def tree(self) -> TreeSearch:
        if self._tree is None:
            raise UsageError("the index is closed")
        return self._tree

    @property
    def store(self) -> Store:
        return self.tree.store

    @property
    def file_bytes(self) -> int:
        return len(self.store.file.map) if self.store.file else 0

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to a file, atomically."""
        save(self.store, path)

    def verify(self) -> None:
        check_checksums(self.store)

    def changed(self) -> bool:
        return self.store.file is not None and self.store.file.changed()

    def warm(self) -> None:
        super().warm()
        self.tree.warm()

    def close(self) -> None:
        self._tree = None

    def __reduce__(self) -> tuple[object, ...]:
        file = self.store.file
        return (TreeIndex, (self.store,)) if file is None else (open_version, (file.path, self.version))

    def _nearest(self, queries: Floats, search: Search) -> tuple[Floats, Ints]:
        tree = self.tree
        if self._direct and search[1:5] == _NO_OPTIONS and len(queries) <= tree.few and search.k <= FEW_NEIGHBOURS:
            return tree.nearest_few(queries, search.k)
        return super()._nearest(queries, search)

    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        tree = self.tree
        if self.info.points == self.info.row_count:
            return tree.nearest(points, search, wanted)
        measure, row = wanted.after
        if measure >= 0:
            record = tree.store.arrays["source_rows"].searchsorted(int(row), "right") - 1
            wanted = wanted._replace(after=(measure, float(record)))
        distances, records = tree.nearest(points, search, wanted)
        return distances, tree.store.to_rows(records, search.threads)

    def tally(self, points: Floats, bounds: Floats, search: Search) -> Ints:
        return self.tree.count(points, bounds, search)

    def class_codes(self, rows: Ints) -> Ints:
        records, present = self.store.records_of(rows)
        codes = self.store.class_codes(records)
        return codes if present is None else np.where(present, codes, -1)

    def coordinates(self, rows: Ints) -> tuple[Floats, Array | None]:
        records, present = self.store.records_of(rows)
        return self.store.coordinates(records), present

    def fetch_classes(self, codes: Ints) -> Column:
        return self.store.classes(codes)

    def _fetch(self, rows: Ints, names: list[str]) -> dict[str, Column]:
        return self.store.columns(names, *self.store.records_of(rows))

    def _box_pieces(self, low: Floats, high: Floats, where: tuple[Condition, ...], piece_hits: int) -> Iterator[Ints]:
        """Rows ascend, so a large result is taken a window of records at a time."""
        tree, cover, search = self.tree, self.space.cover(low, high), Search(1, np.inf, where=where)
        most = piece_hits if self.space.plain else min(piece_hits, 2**24 // self.dimensions)
        start, size = 0, self.info.points
        while start < self.info.points:
            found, records = tree.in_box(*cover, search, (start, min(start + size, self.info.points)), most)
            if found > most:
                size = max(1, int(0.9 * size * most / found))
                continue
            records = np.sort(records)
            if not self.space.plain:
                records = records[self.space.in_box(tree.store.coordinates(records), low, high)]
            if len(records):
                yield tree.store.to_rows(records)
            start, size = start + size, size * 2 if 2 * found < most else size


def open_version(path: Path, version: str) -> TreeIndex:
    index = TreeIndex(open_store(path))
    if index.version != version:
        raise VersionError(f"{path} is now version {index.version}, not {version}; open it again")
    return index
