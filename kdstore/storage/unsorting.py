"""Reading all of a file's points in the order of their records.

Without /originals they lie only in the tree's order, and finding each by its locator would read the file at random.
So one pass deals them out to windows of records, in a scratch file if there are several.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kdstore.base.arrays import Array, Ints, offsets_of, spans
from kdstore.base.atomic import storage_errors
from kdstore.base.shape import BLOCK, ceil_div
from kdstore.storage.disk import read_into, write_from
from kdstore.storage.store import Store

WINDOW_BYTES = 2**26
_PIECE_BYTES = 2**22

Piece = tuple[Array, Array]  # some records, and their points


class PointsInOrder:
    def __init__(self, store: Store, window_bytes: int, scratch: Path | None) -> None:
        self._store, info = store, store.header.info
        self._point = np.dtype((info.dtype, (info.dimensions,)))
        self._windows = self._all_windows(max(window_bytes // self._point.itemsize, 1), scratch)
        self._left = np.empty(0, self._point)

    def read(self, records: Ints) -> Array:
        """Each call must ask for the records that follow those of the call before."""
        if "originals" in self._store.arrays:
            return self._store.coordinates(records)
        points, done = np.empty(len(records), self._point), 0
        while done < len(points):
            if not len(self._left):
                self._left = points[:0]  # so that the old window is freed first
                self._left = next(self._windows)
            count = min(len(self._left), len(points) - done)
            points[done : done + count], self._left, done = self._left[:count], self._left[count:], done + count
        return points

    def _all_windows(self, size: int, scratch: Path | None) -> Iterator[Array]:
        count = self._store.header.info.points
        if count <= size:
            yield self._window(0, count, self._tree_pieces())
            return
        item = np.dtype([("record", np.uint32), ("point", self._point)])

        def dealt(start: int, stop: int) -> Iterator[Piece]:
            for first, end in spans(stop - start, ceil_div(_PIECE_BYTES, item.itemsize)):
                read_into(file.fileno(), items := np.empty(end - first, item), (start + first) * item.itemsize)
                yield items["record"], items["point"]

        with storage_errors("write a scratch file"), tempfile.TemporaryFile(dir=scratch, prefix=".kdstore-") as file:
            cursors = np.arange(0, count, size)
            for records, points in self._tree_pieces():
                windows = (records // size).astype(np.min_scalar_type(len(cursors)))
                order, ends = np.argsort(windows, kind="stable"), offsets_of(np.bincount(windows))
                items = np.empty(len(order), item)
                items["record"], items["point"] = records[order], points.take(order, axis=0)
                for window in np.diff(ends).nonzero()[0]:
                    write_from(file.fileno(), items[ends[window] : ends[window + 1]], cursors[window] * item.itemsize)
                cursors[: len(ends) - 1] += np.diff(ends)
            for start, stop in spans(count, size):
                yield self._window(start, stop, dealt(start, stop))

    def _window(self, start: int, stop: int, pieces: Iterator[Piece]) -> Array:
        window, whole = np.empty(stop - start, self._point), np.dtype((np.void, self._point.itemsize))
        for records, points in pieces:
            window.view(whole)[records - start, 0] = np.ascontiguousarray(points).view(whole)[:, 0]
        return window

    def _tree_pieces(self) -> Iterator[Piece]:
        blocks, records = self._store.arrays["points"], self._store.arrays["rows"]
        for start, stop in spans(len(blocks), ceil_div(_PIECE_BYTES, blocks[0].nbytes)):
            own = records[start * BLOCK : stop * BLOCK]
            points = blocks[start:stop].transpose(0, 2, 1).reshape(-1, blocks.shape[1])[: len(own)]
            yield own, self._store.as_given(points, own)
            self._store.release_pages()
