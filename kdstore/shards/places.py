"""The table that says where each row lies, so that reading a row asks one shard and not all of them.

A row's place counts the points of the shards before its own, then its record there. A row that the build
skipped has the set's point count.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kdstore.base.arrays import Array, Ints, offsets_of, spans
from kdstore.base.atomic import storage_errors
from kdstore.base.progress import Meter, Progress
from kdstore.errors import DamagedIndexError
from kdstore.shards.shard import Shard
from kdstore.storage.disk import read_into
from kdstore.storage.store import MappedFile

WINDOW = 2**21  # rows


def _starts(shards: list[Shard]) -> Ints:
    return offsets_of(np.array([len(shard.index) for shard in shards]))


def _dtype(starts: Ints) -> str:
    return "<u4" if starts[-1] < 2**32 else "<u8"


def _windows(shards: list[Shard]) -> Iterator[tuple[int, Array]]:
    """The table as the shards have it: a first row, and the places from there on."""
    starts = _starts(shards)
    for start, stop in spans(shards[0].index.row_count, WINDOW):
        places = np.full(stop - start, starts[-1], _dtype(starts))
        for first, shard in zip(starts, shards, strict=False):
            with shard.index.store.reading_ahead():
                records, rows = shard.rows_between(start, stop)
            places.put(rows - start, first + records, mode="clip")
        yield start, places


def write_places(shards: list[Shard], path: Path) -> None:
    with storage_errors(f"write {path}"), path.open("wb") as file:
        for _, places in _windows(shards):
            file.write(places.data)
        file.flush()
        os.fsync(file.fileno())


class Places:
    def __init__(self, path: Path, shards: list[Shard]) -> None:
        self._shards, self._starts, self._path = shards, _starts(shards), path
        dtype = np.dtype(_dtype(self._starts))
        with storage_errors(f"open {path}"):
            if path.stat().st_size != shards[0].index.row_count * dtype.itemsize:
                raise self._damaged()
            with path.open("rb") as file:
                self.file = MappedFile(path, file.fileno(), {}, os.fstat(file.fileno()))
        self._places = np.frombuffer(self.file.map, dtype)

    def find(self, rows: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """(shard number, positions in `rows`, records), at least once.

        Rows without a point, and the row count, come as the first shard's record -1.
        """
        places = self._places.take(rows, mode="clip").astype(np.int64)
        places[rows == len(self._places)] = self._starts[-1]
        numbers = (self._starts.searchsorted(places, "right") - 1).astype(np.uint16)
        order, ends = np.argsort(numbers, kind="stable"), offsets_of(np.bincount(numbers))
        if not len(rows):
            yield 0, order, places
        for number in np.diff(ends).nonzero()[0].tolist():
            own = order[ends[number] : ends[number + 1]]
            if number >= len(self._shards):
                yield 0, own, np.full(len(own), -1)
                continue
            records = places[own] - self._starts[number]
            if not np.array_equal(self._shards[number].index.store.to_rows(records.copy()), rows[own]):
                raise self._damaged()
            yield number, own, records

    def verify(self, progress: Progress | None = None) -> None:
        """It has no checksum, as it follows from the shards, which do."""
        meter = Meter(progress, "checking places", len(self._places))
        for start, expected in _windows(self._shards):
            stored = np.empty_like(expected)
            with storage_errors(f"read {self._path}"):
                read_into(self.file.descriptor, stored, start * stored.itemsize)
            if not np.array_equal(stored, expected):
                raise self._damaged()
            meter.advance(len(stored))

    def _damaged(self) -> DamagedIndexError:
        return DamagedIndexError(f"{self._path} is damaged: it does not match the shards; build the set again")
