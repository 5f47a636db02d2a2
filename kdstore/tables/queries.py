"""Query files, matched to an index's columns and read in batches."""

import logging
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.base.arrays import Floats, Ints
from kdstore.base.arrow import from_numpy, is_text
from kdstore.base.cells import widened
from kdstore.base.text import fold
from kdstore.errors import DataError
from kdstore.interface.info import IndexInfo
from kdstore.spaces.metrics import METRICS, Sphere
from kdstore.tables import names as naming
from kdstore.tables.angles import AngleRange
from kdstore.tables.cells import Typing, cells_of, numbers_of, trimmed
from kdstore.tables.decimals import shown_mark
from kdstore.tables.matching import match_columns
from kdstore.tables.names import find_column
from kdstore.tables.opening import expected_total, inputs_of, open_table
from kdstore.tables.options import Columns, ReadOptions
from kdstore.tables.plan import Layout
from kdstore.tables.points import PointReader, Points, Skipped
from kdstore.tables.stops import PREVIEW_CHUNKS
from kdstore.tables.table import Faults, Table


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
    first: Layout | None = None
    for item in inputs:
        with open_table(item, options) as opened:
            if opened.sample is None:
                first = first or (Layout(opened.names, opened.named) if opened.names else None)
                continue
            target = None if label is False else _label_column(opened, info, label)
            reach = None if radius is None else find_column(opened.names, radius, opened.name)
            table, axes = match_columns(
                opened, info, coords, [reach] if isinstance(label, bool) else [reach, target], options
            )
            if first is None or not start:
                first, expected = Layout(table.names, table.named), expected_total(inputs, table)
            own = dict(zip(first.names, first.positions_in(table), strict=True)) if with_columns else {}
            own = {name: column for name, column in own.items() if column != table.declared.geometry}
            for reader, points in _read_points(table, axes, info, options, list(own.values())):
                chunk, radii = points.chunk, None
                if reach is not None:
                    radii = numbers_of(
                        cells_of(chunk, reach),
                        options.decimal or shown_mark([cells_of(chunk, reach)]) or points.decimal,
                    )
                    points = replace(points, faults=_bad_radii(radii, table.names[reach]) | points.faults)
                good = reader.good_rows(points, skipped)
                kept = slice(None) if good is None else good
                yield QueryBatch(
                    np.ascontiguousarray(points.values[kept], np.float64),
                    start + np.arange(len(chunk))[kept],
                    {name: cells_of(chunk, column, good) for name, column in own.items()},
                    None if target is None else _labels(cells_of(chunk, target, good), info, points.decimal),
                    None if radii is None else radii[kept],
                    points.decimal,
                    expected,
                )
                start += len(chunk)
    if not start:
        nothing = pa.nulls(0, pa.large_string())
        own = dict.fromkeys(first.names if first and with_columns else (), nothing)
        yield QueryBatch(np.empty((0, info.dimensions)), np.empty(0, np.int64), own, nothing, np.empty(0))


def _read_points(
    table: Table, axes: Sequence[int], info: IndexInfo, options: ReadOptions, shown: list[int]
) -> Iterator[tuple[PointReader, Points]]:
    """Each chunk's points. While their unit is in doubt they wait, so that no answer is printed before a question."""
    sphere = METRICS[info.metric].sphere
    angles = AngleRange(sphere) if sphere else None
    if angles and info.angle_unit and _is_like_the_source(table, axes, info, options, angles.sphere):
        logging.getLogger("kdstore").warning("%s is read in %s, as the index's table was", table.name, info.angle_unit)
        options = replace(options, angle_unit=info.angle_unit)
    reader, waiting = PointReader(table, axes, info.metric, options, angles, shown), list[Points]()
    for chunk in table.chunks:
        waiting.append(reader.read(chunk))
        while waiting and (not angles or not angles.fitting_units() or len(waiting) > PREVIEW_CHUNKS):
            yield reader, waiting.pop(0)
    if angles:
        angles.refuse_doubt(table.name, only_if_likely=True, suspect=info.angle_unit)
    yield from ((reader, points) for points in waiting)


def _is_like_the_source(
    table: Table, axes: Sequence[int], info: IndexInfo, options: ReadOptions, sphere: Sphere
) -> bool:
    """Whether a file has the names of the table that was built, and values that speak for that table's unit."""
    assert table.sample is not None
    seen = AngleRange(sphere)
    PointReader(table, axes, info.metric, options, seen).read(table.sample)
    same_names = [fold(table.names[column]) for column in axes] == list(map(fold, info.coords))
    return same_names and info.angle_unit in seen.fitting_units() and seen.is_likely(info.angle_unit)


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


def _label_column(table: Table, info: IndexInfo, label: str | int | bool) -> int:
    if label is not True:
        return find_column(table.names, label, table.name)
    folded = [fold(name) for name in table.header]
    if info.label is not None and fold(info.label) in folded:
        return folded.index(fold(info.label))
    if not (table.named and info.named) and info.label in info.layout and len(folded) == len(info.layout):
        return info.layout.index(info.label)
    if info.label not in info.columns and (named := naming.find_label(table.header)) is not None:
        return named
    raise DataError(f"{table.name} has no column of labels like the index's {info.label!r}; name one with `label=`")


def _labels(cells: Any, info: IndexInfo, decimal: str) -> Any:
    cells = trimmed(cells) if cells.type == pa.string() else widened(cells)
    if info.label_kind == "text":
        return cells.cast(pa.large_string())
    try:
        return cells.cast({"int": pa.int64(), "bool": pa.bool_()}.get(info.label_kind or "", pa.float64()))
    except pa.ArrowInvalid:
        values = numbers_of(cells, decimal)  # such as 1.0 for the class 1, or decimal commas
        if is_text(cells) and np.isnan(values).sum() == cells.null_count:
            return _labels(from_numpy(values, ~np.isnan(values)), info, ".")
        return cells


def _bad_radii(radii: Floats, name: str) -> Faults:
    problem = f", column {name!r}: a radius must be a number, 0 or more"
    return dict.fromkeys(np.flatnonzero(~(radii >= 0)).tolist(), problem)
