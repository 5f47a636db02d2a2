"""An index of one tree, in memory or mapped from a file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.column import Column
from kdstore.errors import UsageError
from kdstore.interface.checks import Radii
from kdstore.interface.search import NotBriefError, Search
from kdstore.kernels.batch import NO_FLOATS, Wanted
from kdstore.search.local import LocalIndex, expect_version
from kdstore.search.tree import TreeSearch
from kdstore.storage.reader import open_store
from kdstore.storage.sink import save
from kdstore.storage.store import MappedFile, Store
from kdstore.storage.verify import check_checksums

BOX_VALUES = 2**24  # original coordinates that a box query reads at once


class _Closed:
    def __getattr__(self, _: str) -> Any:
        raise UsageError("the index is closed")


class TreeIndex(LocalIndex):
    def __init__(self, store: Store) -> None:
        super().__init__(store.header.info, store.header.space)
        self.tree = TreeSearch(store)
        self._rows_are_records = self.info.points == self.info.row_count

    @property
    def store(self) -> Store:
        return self.tree.store

    @property
    def mapped_files(self) -> Sequence[MappedFile]:
        return [self.store.file] if self.store.file else []

    @property
    def stores(self) -> Sequence[Store]:
        return [self.store]

    def is_replaced(self) -> bool:
        file = self.store.file
        return file is not None and (
            file.changed() or not os.path.samestat(file.path.stat(), os.fstat(file.descriptor))
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a local index that is no shard set, such as one that was built in memory, to a file.

        Args:
            path: Where to write. An existing file is replaced only if it is an index.
        """
        save(self.store, path)

    def verify(self) -> None:
        check_checksums(self.store)

    def warm(self) -> None:
        super().warm()
        self.tree.warm()

    def close(self) -> None:
        self.tree = cast(TreeSearch, _Closed())

    def __reduce__(self) -> tuple[object, ...]:
        file = self.store.file
        return (TreeIndex, (self.store,)) if file is None else (open_version, (file.path, self.version))

    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        tree = self.tree
        if self._rows_are_records:
            return tree.nearest(points, search, wanted)
        measure, row = wanted.after
        if measure >= 0:
            record = tree.store.arrays["source_rows"].searchsorted(int(row), "right") - 1
            wanted = wanted._replace(after=(measure, float(record)))
        distances, records = tree.nearest(points, search, wanted)
        return distances, tree.store.to_rows(records, search.threads)

    def tally(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        return self.tree.count(points, search, wanted)

    def records_within(self, queries: Floats, radii: Radii, search: Search) -> Ints:
        """For each hit, in no order, its query in the high half of an integer and its record in the low half."""
        points, wanted = self._balls_in_tree(queries, radii, search)
        return self.tree.within(points, search, wanted)

    def pairs_within(self, radius: float, search: Search) -> Ints:
        """(n, 2) records, the lower first."""
        return self.tree.pairs(search, self._within(radius, search.p))

    def shell_totals(
        self, queries: Floats, radii: Floats, search: Search, query_weights: Floats | None, weights: Floats | None
    ) -> Floats:
        """For each of some ascending radii, the weight of all queries' hits within it and beyond the one before."""
        points, wanted = self._balls_in_tree(queries, radii, search)
        both = (NO_FLOATS if given is None else given for given in (query_weights, weights))
        return self.tree.shells(points, search, wanted.reaches, *both)

    def class_codes(self, rows: Ints) -> Ints:
        store = self.tree.store
        return store.class_codes(store.records_of(rows))

    def coordinates(self, rows: Ints) -> tuple[Floats, Array | None]:
        records = self.store.records_of(rows.ravel())
        return self.store.coordinates(records), self.store.present(records)

    def fetch_classes(self, codes: Ints) -> Column:
        return self.tree.store.classes(codes)

    def may_hold_commas(self, column: str, brief: bool) -> bool:
        return self.tree.selections.has_commas(column, brief)

    def answer_rows_of(self, keys: Column) -> Ints:
        return self.tree.selections.keys.rows_of(keys)

    def find_records(self, rows: Ints) -> Iterable[tuple[int, Ints, Ints]]:
        return [(0, np.arange(len(rows)), self.store.records_of(rows))]

    def answer_take(self, rows: Ints, names: Sequence[str]) -> dict[str, Column]:
        store = self.tree.store
        return store.columns(names, store.records_of(rows))

    def answer_box(self, low: Floats, high: Floats, search: Search, piece_hits: int) -> Iterator[Ints]:
        """Rows ascend, so a large result is taken a window of records at a time."""
        tree, cover = self.tree, self.space.cover(low, high)
        most = piece_hits if self.space.plain else min(piece_hits, BOX_VALUES // self.dimensions)
        start, size = 0, self.info.points
        while start < self.info.points:
            found, records = tree.in_box(*cover, search, (start, min(start + size, self.info.points)), most)
            if found > most:
                if search.brief:
                    raise NotBriefError
                size = max(1, int(0.9 * size * most / found))
                continue
            records = np.sort(records)
            if not self.space.plain:
                records = records[self.space.in_box(tree.store.coordinates(records), low, high)]
            if len(records):
                yield tree.store.to_rows(records)
            start, size = start + size, size * 2 if 2 * found < most else size


def open_version(path: Path, version: str) -> TreeIndex:
    """Open a file that must still hold the version that the caller knows."""
    return expect_version(TreeIndex(open_store(path)), version, path)
