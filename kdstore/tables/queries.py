"""Query files, matched to an index's columns and read in batches."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.base.arrays import Floats, Ints
from kdstore.base.arrow import from_numpy, is_text
from kdstore.base.text import fold
from kdstore.errors import DataError, UsageError
from kdstore.interface.info import IndexInfo
from kdstore.spaces.metrics import GEO, MINKOWSKI
from kdstore.tables import names as naming
from kdstore.tables.cells import Typing, cells_of, numbers_of, trimmed
from kdstore.tables.names import Columns, find_column, find_columns, listed
from kdstore.tables.opening import expected_total, inputs_of, open_table
from kdstore.tables.options import ReadOptions
from kdstore.tables.points import Skipped, good_rows, matrix_of
from kdstore.tables.roles import Roles, Survey
from kdstore.tables.table import Chunk, Table


@dataclass(frozen=True)
class QueryBatch:
    points: Floats  # (m, dimensions), in the index's order
    numbers: Ints  # (m,) positions among the input's data rows, skipped ones counted
    columns: dict[str, Any] = field(default_factory=dict)  # the input's own columns, in Arrow
    labels: Any = None  # Arrow, in the type of the index's labels where every cell allows it; null for an empty cell
    radii: Floats | None = None
    decimal: str = "."
    expected_rows: int | None = None  # an estimate for the whole input

    def __len__(self) -> int:
        return len(self.numbers)

    def part(self, start: int, stop: int) -> "QueryBatch":
        def cut(values: Any) -> Any:
            return None if values is None else values[start:stop]

        columns = {name: cut(cells) for name, cells in self.columns.items()}
        arrays = {name: cut(getattr(self, name)) for name in ("points", "numbers", "labels", "radii")}
        return replace(self, columns=columns, **arrays)


def read_queries(
    data: Any,
    info: IndexInfo,
    *,
    coords: Columns | None = None,
    with_columns: bool = False,
    label: str | int | bool = False,
    radius: str | int | None = None,
    skipped: Skipped | None = None,
    **read_options: Any,
) -> Iterator[QueryBatch]:
    """At least one batch, which is empty for a file without rows. `data` is as for `open_source`.

    `label` names the column of true labels, or is True for the one that matches the index's. `radius` names a
    column of radii. With `skipped`, bad rows are counted there and left out.
    """
    options, inputs, start, expected = ReadOptions.of(read_options), inputs_of(data), 0, None
    first: Roles | None = None
    for item in inputs:
        with open_table(item, options) as table:
            if table.sample is None:
                first = first or (_layout_of(table) if table.names else None)
                continue
            if first is None or not start:
                first, expected = _layout_of(table), expected_total(inputs, table)
            own = dict(zip(first.layout, first.positions_in(table), strict=True)) if with_columns else {}
            target = None if label is False else _label_column(table, info, label)
            reach = [] if radius is None else [find_column(table.names, radius, table.name)]
            axes = _axes(table, table.sample, info, coords, reach if label in (True, False) else [*reach, target])
            if not table.named and options.header is None:
                _refuse_header_of_numbers(table.sample, info)
            for chunk in table.chunks:
                values = matrix_of(chunk, [*axes, *reach]).astype(np.float64, copy=False)
                if reach:
                    _mark_bad_radii(chunk, values[:, -1], table.names[reach[0]])
                good = good_rows(chunk, values[:, : len(axes)], axes, table.names, info.metric, skipped)
                values = values if good is None else values[good]
                yield QueryBatch(
                    np.ascontiguousarray(values[:, : len(axes)]),
                    start + (np.arange(len(chunk)) if good is None else good),
                    {name: cells_of(chunk, column, good) for name, column in own.items()},
                    None if target is None else _labels(cells_of(chunk, target, good), info, chunk.decimal),
                    values[:, -1] if reach else None,
                    chunk.decimal,
                    expected,
                )
                start += len(chunk)
    if not start:
        nothing = pa.nulls(0, pa.large_string())
        own = dict.fromkeys(first.layout if first and with_columns else (), nothing)
        yield QueryBatch(np.empty((0, info.dimensions)), np.empty(0, np.int64), own, nothing, np.empty(0))


def with_settled_types(batches: Iterable[QueryBatch]) -> Iterator[QueryBatch]:
    """Give the input's own columns one type each. Only the last row decides it, so the rest wait on disk."""
    typings: dict[str, Typing] = {}
    with tempfile.TemporaryFile() as spool:
        count = 0
        for batch in batches:
            for name, cells in batch.columns.items():
                typings.setdefault(name, Typing.of_column(name)).see(cells, batch.decimal)
            pickle.dump(batch, spool)
            count += 1
        spool.seek(0)
        for _ in range(count):
            batch = pickle.load(spool)
            yield replace(batch, columns={name: typings[name].settle(cells) for name, cells in batch.columns.items()})


def _layout_of(table: Table) -> Roles:
    return Roles(table.names, table.named, (), MINKOWSKI.name, None, ())


def _axes(
    table: Table, sample: Chunk, info: IndexInfo, coords: Columns | None, taken: Sequence[int | None]
) -> Sequence[int]:
    """The columns that hold the index's coordinates. `taken` are known to hold something else."""
    if coords is not None:
        axes = find_columns(table.names, coords, table.name)
        if len(axes) != info.dimensions:
            raise UsageError(f"--coords names {len(axes)} columns, but the index has {listed(info.coords)}")
        order = naming.find_angles([table.header[column] for column in axes], info.metric)
        return [axes[column] for column in order] if order else axes
    if not table.named:
        return _by_position(table, info, taken)
    folded = {fold(name): column for column, name in enumerate(table.names)}
    if info.named and all(fold(name) in folded for name in info.coords):
        return [folded[fold(name)] for name in info.coords]
    if angles := naming.find_angles(table.header, info.metric):
        return angles
    if info.named:
        missing = next(name for name in info.coords if fold(name) not in folded)
        raise DataError(
            f"{table.name} has no column {missing!r}: it has {listed(table.names)}, and the index needs "
            f"{listed(info.coords)}; say which match with --coords"
        )
    if len(xyz := naming.find_xyz(table.header)) == info.dimensions and info.metric != GEO.name:
        return xyz
    if len(table.names) == len(info.layout) > info.dimensions:
        return _by_position(table, info, taken)
    numeric = Survey(table, sample).holding("numbers", without=(*taken, naming.find_label(table.header)))
    if len(numeric) != info.dimensions or (xyz and info.metric == GEO.name):
        raise DataError(
            f"{table.name} has {len(numeric)} columns of numbers, and the index has {info.dimensions} unnamed "
            "dimensions; say which match with --coords"
        )
    return numeric


def _refuse_header_of_numbers(sample: Chunk, info: IndexInfo) -> None:
    """Names such as 2019, 2020 would pass for the first query."""
    if info.named and not sample.is_matrix and {*info.coords} <= {cells[0].as_py() for cells in sample.columns}:
        raise UsageError(f"{sample.place(0)} may be a header or a query; give --header or --no-header")


def _by_position(table: Table, info: IndexInfo, taken: Sequence[int | None]) -> Sequence[int]:
    """Just the coordinates, or the layout of the table that was built."""
    free = [column for column in range(len(table.names)) if column not in taken]
    layout = info.layout if set(info.coords) <= set(info.layout) else info.coords
    built = [layout.index(name) for name in info.coords]
    if len(free) == info.dimensions:
        if built != sorted(built) and table.kind != "array":
            order = listed(layout[column] for column in sorted(built))
            raise UsageError(
                f"{table.name} has no header, and the index was built from {order} in that order; give the columns "
                f"of {listed(info.coords)} with --coords, such as --coords {','.join(str(c + 1) for c in free[:12])}"
            )
        return free
    for columns in (free, range(len(table.names))):
        if len(columns) == len(layout):
            return [columns[column] for column in built]
    whole = f" (or {len(layout)} columns, as built)" * (len(layout) != info.dimensions)
    raise DataError(
        f"{table.name} has {len(free)} columns, but the index has {info.dimensions} dimensions{whole}; "
        "choose columns with --coords"
    )


def _label_column(table: Table, info: IndexInfo, label: str | int | bool) -> int:
    if label is not True:
        return find_column(table.names, label, table.name)
    folded = [fold(name) for name in table.header]
    if info.label is not None and fold(info.label) in folded:
        return folded.index(fold(info.label))
    if not (table.named and info.named) and info.label in info.layout and len(folded) == len(info.layout):
        return info.layout.index(info.label)
    if (named := naming.find_label(table.header)) is not None:
        return named
    raise DataError(f"{table.name} has no column of labels like the index's {info.label!r}; name one with --label")


def _labels(cells: Any, info: IndexInfo, decimal: str) -> Any:
    cells = trimmed(cells) if cells.type == pa.string() else cells
    if info.label_kind == "text":
        return cells.cast(pa.large_string())
    try:
        return cells.cast({"int": pa.int64(), "bool": pa.bool_()}.get(info.label_kind or "", pa.float64()))
    except pa.ArrowInvalid:
        values = numbers_of(cells, decimal)  # such as 1.0 for the class 1, or decimal commas
        if is_text(cells) and np.isnan(values).sum() == cells.null_count:
            return _labels(from_numpy(values, ~np.isnan(values)), info, ".")
        return cells


def _mark_bad_radii(chunk: Chunk, radii: Floats, name: str) -> None:
    for position in np.flatnonzero(~(radii >= 0)):
        problem = f", column {name!r}: a radius must be a number, 0 or more; mend it, or give --skip-bad-rows"
        chunk.faults.setdefault(int(position), problem)
