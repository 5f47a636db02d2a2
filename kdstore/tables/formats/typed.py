"""Tables whose columns have types already: from pieces of any Arrow types to chunks."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array
from kdstore.base.arrow import from_numpy, null_where, to_floats
from kdstore.base.cells import arrow_of, cells_as_json, plain_cells
from kdstore.tables.names import find_xyz
from kdstore.tables.table import Chunk, Declared, Faults, Table, chunk_spans

Piece = list[tuple[str, Any]]  # some rows, as a name and an Arrow array of any type for each column

# Lists of fractions are vectors if this share of them has one length. Long ones are seldom anything else.
_REGULAR, _REGULAR_IF_LONG, _LONG = 0.9, 0.5, 8


class Spreading:
    """Gives each list of numbers, such as an embedding, a column for each of its items. The first piece decides."""

    def __init__(self, first: Piece) -> None:
        self.widths = [_vector_width(cells) for _, cells in first]  # 0 for a column that stays one
        self.starts = [0, *accumulate(width or 1 for width in self.widths)]
        self.header: list[str] = []
        self.vectors: dict[str, tuple[int, ...]] = {}
        for (name, _), width, start in zip(first, self.widths, self.starts, strict=False):
            self.header += [f"{name}_{item + 1}" for item in range(width)] or [name]
            if width:
                self.vectors[name] = tuple(range(start, start + width))

    def spread(self, piece: Piece, untyped: Container[str] = ()) -> tuple[list[Any], dict[int, Faults]]:
        """A Chunk's `columns` and `column_faults`. The `untyped` columns are text that may be numbers."""
        columns, faults = [], dict[int, Faults]()
        for (name, cells), width in zip(piece, self.widths, strict=True):
            if not width:
                columns.append(cells if name in untyped else plain_cells(cells))
                continue
            cells = cells if pa.types.is_nested(cells.type) else cells.cast(pa.list_(pa.float64()))
            lengths = np.nan_to_num(to_floats(pc.list_value_length(cells)))
            odd = np.flatnonzero((lengths > 0) & (lengths != width)).tolist()
            own = {row: f", column {name!r}: the list has {lengths[row]:.0f} numbers, not {width}" for row in odd}
            faults |= dict.fromkeys(range(len(columns), len(columns) + width), own) if own else {}
            filled = lengths == width
            items, starts = (
                plain_cells(null_where(from_numpy(~filled), cells).flatten()),
                (np.cumsum(filled) - 1) * width,
            )
            columns += [items.take(from_numpy(starts + item, filled)) for item in range(width)]
        return columns, faults


def typed_table(
    name: str,
    pieces: Iterable[Piece],
    count: int | None,
    *,
    named: bool = True,
    geometry: str | None = None,
    crs: str | None = None,
    identifiers: Iterable[str] = (),
    degrees_per_unit: Mapping[int, float] | None = None,
) -> Table:
    """What is declared is given by the columns of the pieces, before any is spread."""
    rest = iter(pieces)
    first = next(rest, [])
    spreading = Spreading(first)

    def chunks() -> Iterator[Chunk]:
        start = 0
        for piece in chain([first] if first else [], rest):
            rows = range(start, start + len(piece[0][1]))
            columns, column_faults = spreading.spread(piece)
            yield Chunk(columns, f"{name}, row", rows, {}, column_faults)
            start = rows.stop

    places = {column: start for (column, _), start in zip(first, spreading.starts, strict=False)}
    declared = Declared(
        geometry=None if geometry is None else places.get(geometry),
        crs=crs,
        vectors=spreading.vectors,
        degrees_per_unit={spreading.starts[column]: factor for column, factor in (degrees_per_unit or {}).items()},
        identifiers=frozenset(places[column] for column in identifiers if column in places),
    )
    return Table(name, spreading.header if named else len(spreading.header), chunks(), count, declared)


def cloud_table(name: str, pieces: Iterable[Piece], count: int, in_degrees: bool = False) -> Table:
    table = typed_table(name, pieces, count)
    table.declared = replace(table.declared, position=find_xyz(table.header), in_degrees=in_degrees)
    return table


def arrow_pieces(schema: Any, batches: Iterable[Any]) -> Iterator[Piece]:
    """At least one, so that the columns are known."""
    empty = True
    for batch in batches:
        for start, stop in chunk_spans(batch.columns, len(batch)):
            empty = False
            yield list(zip(schema.names, batch[start:stop].columns, strict=True))
    if empty:
        yield [(field.name, pa.nulls(0, field.type)) for field in schema]


def record_piece(records: Array) -> Piece:
    """The fields of a NumPy array of records."""
    return [(name, python_column(records[name])) for name in records.dtype.names or ()]


def python_column(values: Any) -> Any:
    """As Arrow. Objects that have no one type become text, since the column may not even be wanted."""
    try:
        return arrow_of(values)
    except (pa.ArrowException, TypeError, OverflowError):
        return cells_as_json(None if isinstance(value, float) and value != value else value for value in values)


def _vector_width(cells: Any) -> int:
    """The usual length of a column's lists of numbers, or 0 if it holds anything else."""
    item = getattr(cells.type, "value_type", pa.null())
    if not pa.types.is_nested(cells.type) or not (pa.types.is_floating(item) or pa.types.is_integer(item)):
        return 0
    lengths = to_floats(pc.list_value_length(cells).drop_null()).astype(int)
    if pa.types.is_floating(item):
        lengths = lengths[lengths > 0]  # an empty list is a missing vector
    if not len(lengths):
        return 0
    usual = int(np.bincount(lengths).argmax())
    needed = 1 if pa.types.is_integer(item) else _REGULAR_IF_LONG if usual >= _LONG else _REGULAR
    return usual if (lengths == usual).mean() >= needed else 0
