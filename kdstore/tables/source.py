"""Any table, or several, as what the builder reads."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kdstore.base.arrays import Ints
from kdstore.base.threads import overlapped
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.source import Batch, Source
from kdstore.spaces.metrics import METRICS
from kdstore.tables.names import Columns
from kdstore.tables.opening import expected_total, inputs_of, is_shared_file, locate, open_table
from kdstore.tables.options import ReadOptions
from kdstore.tables.points import Skipped, good_rows, matrix_of
from kdstore.tables.roles import Roles, choose_roles
from kdstore.tables.table import Chunk, Table

if TYPE_CHECKING:
    from kdstore.tables.cells import Typing


def open_source(
    data: Any,
    *,
    coords: Columns | None = None,
    label: str | int | None = None,
    keep: Columns | None = "all",
    metric: str | None = None,
    skip_bad_rows: bool = False,
    **read_options: Any,
) -> "TableSource":
    """`data` is a path, "-", a data frame, an Arrow table, or a list of them. The first one decides the roles.

    `read_options` are the fields of `ReadOptions`.
    """
    options, inputs = ReadOptions.of(read_options), inputs_of(data)
    if metric is not None:
        checks.choice("metric", metric, METRICS)
    with ExitStack() as stack:
        first = stack.enter_context(open_table(inputs[0], options))
        while first.sample is None and len(inputs) > 1:
            inputs = inputs[1:]
            first = stack.enter_context(open_table(inputs[0], options))
        roles = choose_roles(first, coords, label, keep, metric)
        source = TableSource(inputs, options, roles, skip_bad_rows, first)
        source.resources.push(stack.pop_all())
        return source


class TableSource(Source):
    def __init__(
        self, inputs: list[Any], options: ReadOptions, roles: Roles, skip_bad_rows: bool, first: Table | None = None
    ) -> None:
        """`first` is the first input, open already, as a pipe cannot be opened twice. A piece has none."""
        self.inputs, self.options, self.roles = inputs, options, roles
        self.skipped = Skipped() if skip_bad_rows else None
        self.resources = ExitStack()  # closed once the batches are read
        self.layout, self.named, self.metric = roles.layout, roles.named, roles.metric
        self.coords = tuple(roles.layout[column] for column in roles.coords)
        self.label = None if roles.label is None else roles.layout[roles.label]
        self.columns = tuple(roles.layout[column] for column in roles.kept)
        self.typings = self._typings()
        self._first, self._is_piece = first, first is None
        self._current: tuple[int, Chunk] | None = None
        self._spent = False
        if first is not None:
            self.expected_rows = expected_total(inputs, first)
            if self._is_single(first) and all(map(self._is_single_file, inputs[1:])):
                self.dtype = "float32"

    def batches(self) -> Iterator[Batch]:
        if self._spent:
            raise UsageError("this source has been read; open it again")
        self._spent = True
        with self.resources:
            for batch, current in overlapped(self._convert, self._chunks()):
                self._current = current
                if len(batch.points):
                    yield batch
        self._current = None
        if not self._is_piece:  # another piece may have good rows
            self._refuse_only_bad_rows()

    def split(self) -> "list[TableSource]":
        """A piece for each file."""
        if not all(map(is_shared_file, self.inputs)):
            return []
        self.resources.close()
        self._first = None
        skip_bad_rows = self.skipped is not None
        pieces = [TableSource([Path(item).absolute()], self.options, self.roles, skip_bad_rows) for item in self.inputs]
        for piece in pieces:
            piece.dtype = self.dtype
        return pieces

    def merge(self, pieces: Sequence[Source]) -> None:
        for piece in pieces:
            assert isinstance(piece, TableSource)
            self.row_count += piece.row_count
            if self.skipped and piece.skipped:
                self.skipped.count += piece.skipped.count
                self.skipped.first = self.skipped.first or piece.skipped.first
            for name, typing in piece.typings.items():
                self.typings[name].merge(typing)
        self._refuse_only_bad_rows()

    def settle(self, name: str, cells: Any) -> Any:
        return self.typings[name].settle(cells)

    def place(self, row: int) -> str | None:
        if self._current is None:
            return None
        start, chunk = self._current
        return chunk.place(row - start) if 0 <= row - start < len(chunk) else None

    def _refuse_only_bad_rows(self) -> None:
        if self.skipped and self.skipped.count == self.row_count > 0:
            raise DataError(f"every row is bad; the first: {self.skipped.first}")

    def _typings(self) -> dict[str, "Typing"]:
        if self.label is None and not self.columns:
            return {}
        from kdstore.tables.cells import Typing

        typings = {} if self.label is None else {self.label: Typing("label")}
        return typings | {name: Typing.of_column(name) for name in self.columns}

    def _is_single(self, table: Table) -> bool:
        """Whether every coordinate is float32."""
        if table.sample is None:
            return True
        positions, columns = self.roles.positions_in(table), table.sample.columns
        if table.sample.is_matrix:
            return columns.dtype.kind == "f" and columns.itemsize == 4
        return all(columns[positions[column]].type == "float32" for column in self.roles.coords)

    def _is_single_file(self, item: Any) -> bool:
        path, _ = locate(item)
        if not (path.is_file() if path else hasattr(item, "shape")):
            return False  # a stream cannot be looked at beforehand
        with open_table(item, self.options) as table:
            return self._is_single(table)

    def _chunks(self) -> Iterator[tuple[int, Chunk, Table, list[int]]]:
        for number, item in enumerate(self.inputs):
            with ExitStack() as stack:
                table = (
                    self._first if self._first and not number else stack.enter_context(open_table(item, self.options))
                )
                positions = self.roles.positions_in(table) if table.sample else []
                for chunk in table.chunks:
                    self.row_count += len(chunk)
                    yield self.row_count - len(chunk), chunk, table, positions

    def _convert(self, part: tuple[int, Chunk, Table, list[int]]) -> tuple[Batch, tuple[int, Chunk]]:
        start, chunk, table, positions = part
        axes = [positions[column] for column in self.roles.coords]
        points = matrix_of(chunk, axes)
        good = None
        if self.skipped or not chunk.is_matrix:  # the builder checks too, and says all there is to say of an array
            good = good_rows(chunk, points, axes, table.names, self.metric, self.skipped)
        rows = start + (np.arange(len(chunk)) if good is None else good) if self.skipped else None
        points = points if good is None else points[good]
        if self.dtype == "float32":
            points = points.astype(np.float32, copy=False)
        return Batch(points, self._cells(chunk, positions, good), rows), (start, chunk)

    def _cells(self, chunk: Chunk, positions: list[int], good: Ints | None) -> dict[str, Any]:
        if not self.typings:
            return {}
        from kdstore.tables.cells import cells_of

        place = dict(zip(self.layout, positions, strict=True))
        return {
            name: typing.see(cells_of(chunk, place[name], good), chunk.decimal) for name, typing in self.typings.items()
        }
