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
from kdstore.interface.info import IndexInfo
from kdstore.interface.source import Batch, Source, settings_of
from kdstore.spaces.metrics import METRICS
from kdstore.tables.angles import DEGREES_PER_UNIT, AngleRange, refuse_radians
from kdstore.tables.formats.index import IndexInput, roles_of
from kdstore.tables.opening import can_reopen, expected_total, inputs_of, is_shared_file, names_of, open_table
from kdstore.tables.options import split_options
from kdstore.tables.places import Places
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
    inputs, given = inputs_of(data), keywords
    if info := inputs[0].index.info if isinstance(inputs[0], IndexInput) else None:
        keywords = roles_of(info, given)
    roles, reading = split_options(keywords)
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
        if roles.may_be_radians and first.sample and first.sample.is_matrix and not reading.angle_unit:
            refuse_radians(first.sample.columns[list(plan.position.coords)].T, "say which with `angle_unit=`")
        if info:
            source.inherit(info, with_space=given.get("metric") is None)
        source.resources.push(stack.pop_all())
        return source


class _Pending(NamedTuple):
    """A chunk that has been read, on its way to becoming a batch."""

    first_row: int  # of the chunk or, where that has row numbers of its own, of its table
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
        self.key, self.built_from = None if plan.key is None else self.layout[plan.key], names_of(inputs)
        self.typings, self._places = self._typings(), Places()
        self._first = first and plan.arrange(first)
        self._is_piece, self._spent = first is None, False
        self._name, self.part = (first.name, first.declared.part) if first else ("", None)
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
                yield from (batch for batch in overlapped(self._convert, self._chunks()) if len(batch.points))
            if not self._is_piece:  # the other pieces have a say too
                self._check_whole()
        except KdstoreError as error:
            if error.choices and not self._is_piece:
                raise self.asking(error) from None
            raise

    def asking(self, error: KdstoreError) -> KdstoreError:
        """The error to raise in place of one that offers choices."""
        return gather_questions(error, self.inputs, self._keywords, None)

    def inherit(self, info: IndexInfo, with_space: bool) -> None:
        """Keep all that still applies of the index that the rows come from."""
        self.settings = settings_of(info, with_space and self.coords == info.coords)
        self.named, self.classes_as_text = info.named, info.classes_as_text and self.label == info.label
        if set(self.coords) <= set(info.layout):
            self.layout = info.layout
        if (self.coords, self.metric) == (info.coords, info.metric):
            self.angle_unit = self.angle_unit or info.angle_unit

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
            self._places.extend(self.row_count, piece._places)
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
        return self._places.of(row)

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
        return typings | {name: Typing("key") if name == self.key else Typing.of_column(name) for name in self.columns}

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
                if table.declared.row_count is not None:
                    self._places.add(self.row_count, f"{table.name}, row", range(2))
                    yield from (_Pending(self.row_count, chunk, reader, places) for chunk in table.chunks)
                    self.row_count += table.declared.row_count
                    continue
                for chunk in table.chunks:
                    self._places.add(self.row_count, chunk.origin, chunk.lines)
                    self.row_count += len(chunk)
                    yield _Pending(self.row_count - len(chunk), chunk, reader, places)

    def _convert(self, pending: _Pending) -> Batch:
        start, chunk, reader, places = pending
        points, good = reader.read(chunk), None
        if self.skipped or not chunk.is_matrix:  # the builder checks too, and says all there is to say of an array
            good = reader.good_rows(points, self.skipped)
        rows = start + (np.arange(len(chunk)) if reader.table.declared.row_count is None else np.asarray(chunk.lines))
        rows = rows if good is None else rows[good]
        values = points.values if good is None else points.values[good]
        if self.dtype == "float32":
            values = values.astype(np.float32, copy=False)
        return Batch(values, self._cells(chunk, places, good, points.decimal), rows)

    def _cells(self, chunk: Chunk, places: list[int], good: Ints | None, decimal: str) -> dict[str, Any]:
        if not self.typings:
            return {}
        from kdstore.tables.cells import cells_of

        place = dict(zip(self.plan.layout.names, places, strict=True))
        return {name: typing.see(cells_of(chunk, place[name], good), decimal) for name, typing in self.typings.items()}


def _unit_of(reader: PointReader) -> str | None:
    """The unit that a table's angles are converted from, if it is hours or radians."""
    if not reader.metric.sphere or not (factor := reader.factors[reader.metric.sphere.around]) or factor == 1:
        return None
    return next((unit for unit, degrees in DEGREES_PER_UNIT.items() if math.isclose(degrees, factor)), None)
