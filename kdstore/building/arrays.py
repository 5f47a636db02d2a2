"""Points, labels and columns that are handed over in Python."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kdstore.base.arrays import spans
from kdstore.base.column import Column
from kdstore.base.text import fold
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.quantities import in_degrees
from kdstore.interface.source import Batch, Source
from kdstore.spaces.metrics import MINKOWSKI

BATCH_VALUES = 2**21
CELL_BYTES = 2**23


class ArraySource(Source):
    built_from = ("an array",)

    def __init__(self, points: Any, metric: str | None) -> None:
        self.metric = metric or MINKOWSKI.name
        self._points = checks.numbers(in_degrees(points, self.metric), "points")
        if self._points.ndim == 1:
            self._points = self._points[:, None]
        if self._points.ndim != 2:
            raise DataError(f"points must have the shape (count, dimensions), not {self._points.shape}")
        self.expected_rows = self.row_count = len(self._points)
        self.coords = self.layout = tuple(f"column{number + 1}" for number in range(self._points.shape[1]))
        self.dtype = "float32" if self._points.dtype.type is np.float32 else "float64"

    def batches(self) -> Iterator[Batch]:
        for start, stop in spans(len(self._points), BATCH_VALUES // len(self.coords)):
            yield Batch(self._points[start:stop])


class WithCells(Source):
    """A source, and a label or columns that have a value for each of its rows."""

    def __init__(self, source: Source, labels: Any, columns: Mapping[str, Any] | None, key: str | None = None) -> None:
        """`key` is one of those columns."""
        self.describe_like(source)
        if columns is not None and not (hasattr(columns, "keys") and all(isinstance(name, str) for name in columns)):
            raise UsageError("columns takes a mapping from names to arrays, such as {'name': names}")
        self._source, self._given = source, {} if columns is None else dict(columns)
        self.columns = (*source.columns, *self._given)
        taken = [fold(name) for name in (*self.coords, *self.columns, self.label) if name is not None]
        if len(set(taken)) < len(taken):
            raise UsageError(f"two columns are named {next(name for name in taken if taken.count(name) > 1)!r}")
        if labels is not None:
            self.label = "label"
            while self.label in taken:
                self.label += "_"
            self._given[self.label] = labels
        from kdstore.base.cells import cells_to_arrow, whole_if_float  # an array without cells needs no Arrow

        self._given = {name: cells_to_arrow(name, values) for name, values in self._given.items()}
        if key is not None:
            self.key, self._given[key] = key, whole_if_float(self._given[key])

    def batches(self) -> Iterator[Batch]:
        from kdstore.base.sizes import row_spans

        next_row = 0
        for batch in self._source.batches():
            rows = np.arange(next_row, next_row + len(batch.points)) if batch.rows is None else batch.rows
            next_row = int(rows[-1]) + 1 if len(rows) else next_row
            if any(len(cells) < next_row for cells in self._given.values()):
                continue  # reported below, once the number of rows is known
            first = int(rows[0]) if len(rows) else 0
            # With skipped rows, the sizes are those of cells nearby, which serves as well.
            given = (cells[first : first + len(rows)] for cells in self._given.values())
            for start, stop in row_spans(given, len(rows), CELL_BYTES):
                picks = Column("int", rows[start:stop]).to_arrow()
                cells = {name: column[start:stop] for name, column in batch.cells.items()}
                cells |= {name: column.take(picks) for name, column in self._given.items()}
                yield replace(batch, points=batch.points[start:stop], cells=cells, rows=rows[start:stop])
        self.row_count = self._source.row_count
        for name, column in self._given.items():
            if len(column) != self.row_count:
                raise DataError(f"{name!r} has {len(column):,} values, but there are {self.row_count:,} rows of points")

    def settle(self, name: str, cells: Any) -> Any:
        return cells if name in self._given else self._source.settle(name, cells)

    def place(self, row: int) -> str | None:
        return self._source.place(row)
