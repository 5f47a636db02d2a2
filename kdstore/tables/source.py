"""Any table, or several, as what the builder reads."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Ints
from kdstore.base.threads import overlapped
from kdstore.errors import DataError, KdstoreError, UsageError
from kdstore.interface import checks
from kdstore.interface.source import Batch, Source
from kdstore.spaces.metrics import METRICS
from kdstore.tables.angles import DEGREES_PER_UNIT, AngleRange
from kdstore.tables.opening import can_reopen, expected_total, inputs_of, is_shared_file, open_table
from kdstore.tables.options import split_options
from kdstore.tables.plan import Plan, make_plan
from kdstore.tables.points import PointReader, Skipped
from kdstore.tables.stops import gather_questions
from kdstore.tables.table import Chunk, Table

if TYPE_CHECKING:
    from kdstore.tables.cells import Typing


def open_source(data: Any, **keywords: Any) -> "TableSource":
    """`data` is a path, "-", a table in memory, or a list of them. The first one decides the plan.

    `keywords` are the fields of `RoleOptions` and `ReadOptions`.
    """
    (roles, reading), inputs = split_options(keywords), inputs_of(data)
    if roles.metric is not None:
        checks.choice("metric", roles.metric, METRICS)
    with ExitStack() as stack:
        first = None
        try:
            first = stack.enter_context(open_table(inputs[0], reading))
            while first.sample is None and len(inputs) > 1:
                inputs, first = inputs[1:], None
                first = stack.enter_context(open_table(inputs[0], reading))
            plan = make_plan(first, roles)
        except KdstoreError as error:
            if error.choices:
                raise gather_questions(error, inputs, keywords, first) from None
            raise
        source = TableSource(inputs, keywords, plan, first)
        source.resources.push(stack.pop_all())
        return source


class _Pending(NamedTuple):
    """A chunk that has been read, on its way to becoming a batch."""

    first_row: int
    chunk: Chunk
    reader: PointReader
    places: list[int]  # of the layout's columns in the chunk


class TableSource(Source):
    def __init__(self, inputs: list[Any], keywords: dict[str, Any], plan: Plan, first: Table | None = None) -> None:
        """`first` is the first input, open already, as a pipe cannot be opened twice. A piece has none."""
        self.inputs, self.plan, self._keywords = inputs, plan, keywords
        roles, self.reading = split_options(keywords)
        self.skipped = Skipped() if roles.skip_bad_rows else None
        self.resources = ExitStack()  # closed once the batches are read
        self.layout, self.named, self.metric = plan.layout.names, plan.layout.named, plan.position.metric
        self.coords = tuple(self.layout[column] for column in plan.position.coords)
        self.label = None if plan.label is None else self.layout[plan.label]
        self.columns = tuple(self.layout[column] for column in plan.kept)
        self.typings = self._typings()
        self._first = first and plan.arrange(first)
        self._is_piece, self._spent = first is None, False
        self._name, self.part = (first.name, first.declared.part) if first else ("", None)
        self._current: _Pending | None = None
        self._angles = AngleRange(sphere) if (sphere := METRICS[self.metric].sphere) else None
        if self._first:
            self.expected_rows = expected_total(inputs, self._first[0])
            self.angle_unit = _unit_of(plan.reader(*self._first, self.reading, None))
            if not self.angle_unit and self._is_single(*self._first) and all(map(self._is_single_file, inputs[1:])):
                self.dtype = "float32"

    def batches(self) -> Iterator[Batch]:
        if self._spent:
            raise UsageError("this source has been read; open it again")
        self._spent = True
        try:
            with self.resources:
                for batch, current in overlapped(self._convert, self._chunks()):
                    self._current = current
                    if len(batch.points):
                        yield batch
            self._current = None
            if not self._is_piece:  # the other pieces have a say too
                self._check_whole()
        except KdstoreError as error:
            if error.choices and not self._is_piece:
                raise gather_questions(error, self.inputs, self._keywords, None) from None
            raise

    def split(self) -> "list[TableSource]":
        """A piece for each file."""
        if not all(map(is_shared_file, self.inputs)):
            return []
        self.resources.close()
        self._first = None
        pieces = [TableSource([Path(item).absolute()], self._keywords, self.plan) for item in self.inputs]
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
            if self._angles and piece._angles:
                self._angles.merge(piece._angles)
            for name, typing in piece.typings.items():
                self.typings[name].merge(typing)
        self._check_whole()

    def settle(self, name: str, cells: Any) -> Any:
        return self.typings[name].settle(cells)

    def place(self, row: int) -> str | None:
        if self._current is None or not 0 <= row - self._current.first_row < len(self._current.chunk):
            return None
        return self._current.chunk.place(row - self._current.first_row)

    def _check_whole(self) -> None:
        """What only the last row can show."""
        if self.skipped and self.skipped.count == self.row_count > 0:
            raise DataError(f"every row is bad; the first: {self.skipped.first}")
        if self._angles:
            self._angles.refuse_doubt(self._name)

    def _typings(self) -> dict[str, "Typing"]:
        if self.label is None and not self.columns:
            return {}
        from kdstore.tables.cells import Typing

        typings = {} if self.label is None else {self.label: Typing("label")}
        return typings | {name: Typing.of_column(name) for name in self.columns}

    def _is_single(self, table: Table, places: list[int]) -> bool:
        """Whether every coordinate is float32."""
        assert table.sample is not None
        columns = table.sample.columns
        if table.sample.is_matrix:
            return columns.dtype.kind == "f" and columns.itemsize == 4
        return all(columns[places[column]].type == "float32" for column in self.plan.position.coords)

    def _is_single_file(self, item: Any) -> bool:
        if not can_reopen(item):
            return False
        with open_table(item, self.reading) as table:
            return table.sample is None or self._is_single(*self.plan.arrange(table))

    def _chunks(self) -> Iterator[_Pending]:
        for item in self.inputs:
            with ExitStack() as stack:
                if self._first:
                    (table, places), self._first = self._first, None
                elif (table := stack.enter_context(open_table(item, self.reading))).sample:
                    table, places = self.plan.arrange(table)
                else:
                    continue
                reader = self.plan.reader(table, places, self.reading, self._angles)
                for chunk in table.chunks:
                    self.row_count += len(chunk)
                    yield _Pending(self.row_count - len(chunk), chunk, reader, places)

    def _convert(self, pending: _Pending) -> tuple[Batch, _Pending]:
        start, chunk, reader, places = pending
        points, good = reader.read(chunk), None
        if self.skipped or not chunk.is_matrix:  # the builder checks too, and says all there is to say of an array
            good = reader.good_rows(points, self.skipped)
        rows = start + (np.arange(len(chunk)) if good is None else good) if self.skipped else None
        values = points.values if good is None else points.values[good]
        if self.dtype == "float32":
            values = values.astype(np.float32, copy=False)
        return Batch(values, self._cells(chunk, places, good, points.decimal), rows), pending

    def _cells(self, chunk: Chunk, places: list[int], good: Ints | None, decimal: str) -> dict[str, Any]:
        if not self.typings:
            return {}
        from kdstore.tables.cells import cells_of

        place = dict(zip(self.layout, places, strict=True))
        return {name: typing.see(cells_of(chunk, place[name], good), decimal) for name, typing in self.typings.items()}


def _unit_of(reader: PointReader) -> str | None:
    """The unit that a table's angles are converted from, if it is hours or radians."""
    if not reader.metric.sphere or not (factor := reader.factors[reader.metric.sphere.around]) or factor == 1:
        return None
    return next((unit for unit, degrees in DEGREES_PER_UNIT.items() if math.isclose(degrees, factor)), None)
