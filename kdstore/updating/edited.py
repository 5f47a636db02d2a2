"""An index's table with its edits made, as the source of a build."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Ints
from kdstore.base.arrow import from_numpy
from kdstore.base.column import Column, Kind
from kdstore.errors import VersionError
from kdstore.interface.keys import key_column
from kdstore.interface.scan import scan
from kdstore.interface.source import Batch, Source
from kdstore.search.local import LocalIndex
from kdstore.updating.kinds import as_kind


def rows_of_cells(index: LocalIndex, keys: Any) -> Ints:
    """For an Arrow array of whole numbers or of text, whichever the index's keys are."""
    assert index.info.key is not None
    if index.info.kinds[index.info.key] == "text":
        keys = as_kind(keys, "text")
    elif keys.type != pa.int64():
        return index.answer_rows_of(key_column(keys, index.info))
    return index.answer_rows_of(Column.from_arrow(keys))


class Edited(Source):
    """The changes are an index too, so they need no memory and can be looked up by key."""

    def __init__(
        self, old: LocalIndex, changes: LocalIndex | None, kinds: dict[str, Kind], deleted: Ints, scratch: Path
    ) -> None:
        """`deleted` are ascending rows of the old index."""
        self.describe_index(info := old.info)
        self._old, self._changes, self._kinds, self._deleted, self._scratch = old, changes, kinds, deleted, scratch
        self.row_count = info.row_count - len(deleted)
        self.expected_rows = info.points - len(deleted) + (len(changes) if changes else 0)
        self.replaced = self.appended = 0

    def batches(self) -> Iterator[Batch]:
        for batch in scan(self._old, self._scratch):
            assert batch.rows is not None
            substitutes = np.full(len(batch.rows), -1)
            if self._changes and self.key is not None:
                substitutes = rows_of_cells(self._changes, batch.cells[self.key])
                substitutes[substitutes == self._changes.row_count] = -1
                self.replaced += int((substitutes >= 0).sum())
            pieces = in_pieces(len(batch.rows), len(batch.rows), partial(self._edited, batch, substitutes))
            yield from (piece for _, piece in pieces)
        for batch in scan(self._changes, self._scratch) if self._changes else ():
            new = np.arange(len(batch.points))
            if self.key is not None:
                new = np.flatnonzero(rows_of_cells(self._old, batch.cells[self.key]) == self._old.row_count)
            cells = {
                name: as_kind(cells.take(from_numpy(new)), self._kinds[name]) for name, cells in batch.cells.items()
            }
            self.row_count, self.appended = self.row_count + len(new), self.appended + len(new)
            yield Batch(batch.points[new], cells, np.arange(self.row_count - len(new), self.row_count))

    def confirm(self) -> None:
        """Updates wait for each other, but a build or a copy to the same path does not."""
        if self._old.is_replaced():
            raise VersionError("the index was replaced during the update, so that one is kept; run the update again")

    def _edited(self, batch: Batch, substitutes: Ints, start: int, stop: int) -> Batch:
        """Some of a batch. `substitutes` has the row of the changes that replaces each of its rows, or -1."""
        assert batch.rows is not None
        points, rows, substitutes = batch.points[start:stop], batch.rows[start:stop], substitutes[start:stop]
        cells = {name: as_kind(column[start:stop], self._kinds[name]) for name, column in batch.cells.items()}
        picks, replaced = np.arange(len(rows)), np.flatnonzero(substitutes >= 0)
        if len(replaced):
            assert self._changes
            for name, column in self._changes.answer_take(substitutes[replaced], tuple(cells)).items():
                cells[name] = pa.concat_arrays([cells[name], as_kind(column.to_arrow(), self._kinds[name])])
            points = np.concatenate([points, self._changes.coordinates(substitutes[replaced])[0].astype(self.dtype)])
            picks[replaced] = len(rows) + np.arange(len(replaced))
        before, up_to = self._deleted.searchsorted(rows), self._deleted.searchsorted(rows, "right")
        picks, rows = picks[before == up_to], (rows - before)[before == up_to]
        if len(replaced) or len(picks) < len(points):
            points, cells = points.take(picks, axis=0), {name: cells[name].take(from_numpy(picks)) for name in cells}
        return Batch(points, cells, rows)
