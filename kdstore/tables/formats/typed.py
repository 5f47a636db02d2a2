"""Tables whose columns have types already: Parquet, Arrow, data frames and arrays of records."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array, spans
from kdstore.base.arrow import from_numpy, null_where, to_floats
from kdstore.base.cells import plain_cells
from kdstore.errors import UsageError
from kdstore.tables.table import CHUNK_BYTES, Chunk, Table, chunk_rows

Columns = list[tuple[str, Any]]  # (name, Arrow array of any type)


def read_parquet(stream: IO[bytes], name: str) -> Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream, buffer_size=CHUNK_BYTES // 16, pre_buffer=False)
    about = file.metadata
    group = about.row_group(0) if about.num_row_groups else None
    row_bytes = max(8 * about.num_columns, group.total_byte_size // max(1, group.num_rows) if group else 0)
    batches = file.iter_batches(chunk_rows(row_bytes), use_threads=False)
    return typed_table(name, _pieces(file.schema_arrow, batches), about.num_rows)


def read_frame(frame: Any) -> Table:
    """A mapping of columns, or anything that offers Arrow's stream interface."""
    if not isinstance(frame, Mapping) and not hasattr(frame, "__arrow_c_stream__"):
        raise UsageError(f"cannot read a {type(frame).__name__}; give an array, a path, a data frame or an Arrow table")
    reader = pa.RecordBatchReader.from_stream(pa.table(frame) if isinstance(frame, Mapping) else frame)
    numbered = hasattr(frame, "iloc") and list(frame.columns) == list(range(len(reader.schema)))  # pandas, no names
    count = len(frame) if hasattr(frame, "shape") else None
    return typed_table("the table", _pieces(reader.schema, reader), count, named=not numbered)


def record_columns(records: Array) -> Columns:
    """The fields of a NumPy array of records."""
    return [(name, numpy_column(records[name])) for name in records.dtype.names or ()]


def numpy_column(values: Array) -> Any:
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(numpy_column(values.ravel()), int(np.prod(values.shape[1:])))
    return from_numpy(values) if values.dtype.kind in "fiub" else pa.array(values)


def typed_table(
    name: str,
    pieces: Iterable[Columns],
    count: int | None,
    kind: Literal["table", "cloud"] = "table",
    named: bool = True,
) -> Table:
    rest = iter(pieces)
    first = next(rest, [])
    widths = vector_widths(first)

    def chunks() -> Iterator[Chunk]:
        start = 0
        for piece in chain([first] if first else [], rest):
            rows = range(start, start + len(piece[0][1]))
            yield Chunk(plain_columns(piece, widths), f"{name}, row", rows)
            start = rows.stop

    header = spread_names(first, widths)
    return Table(name, header if named else len(header), chunks(), count, kind)


def vector_widths(columns: Columns) -> list[int]:
    """For each column that holds lists of numbers, such as embeddings, their usual length; else 0."""

    def width(cells: Any) -> int:
        item = getattr(cells.type, "value_type", pa.null())
        if not pa.types.is_nested(cells.type) or not (pa.types.is_floating(item) or pa.types.is_integer(item)):
            return 0
        lengths = to_floats(pc.list_value_length(cells).drop_null()).astype(int)
        usual = int(np.bincount(lengths, minlength=1).argmax())
        return usual if pa.types.is_floating(item) or (lengths == usual).all() else 0

    return [width(cells) for _, cells in columns]


def spread_names(columns: Columns, widths: list[int]) -> list[str]:
    return [
        f"{name}_{item + 1}" if width else name
        for (name, _), width in zip(columns, widths, strict=True)
        for item in range(width or 1)
    ]


def plain_columns(columns: Columns, widths: list[int]) -> list[Any]:
    """In a Chunk's types, with each vector spread over columns of its own."""
    plain = []
    for (name, cells), width in zip(columns, widths, strict=True):
        if not width:
            plain.append(plain_cells(cells))
            continue
        if not pa.types.is_nested(cells.type):
            cells = cells.cast(pa.list_(pa.float64()))
        lengths = to_floats(pc.list_value_length(cells))
        if (lengths[lengths > 0] != width).any():
            raise ValueError(f"the lists in column {name!r} do not all have {width} numbers")
        cells = null_where(from_numpy(lengths == 0), cells)
        items, filled = plain_cells(cells.flatten()), lengths > 0
        starts = (np.cumsum(filled) - 1) * width
        plain += [items.take(from_numpy(starts + item, filled)) for item in range(width)]
    return plain


def _pieces(schema: Any, batches: Iterable[Any]) -> Iterator[Columns]:
    empty = True
    for batch in batches:
        for start, stop in spans(len(batch), chunk_rows(batch.nbytes // max(1, len(batch)))):
            empty = False
            yield list(zip(schema.names, batch[start:stop].columns, strict=True))
    if empty:
        yield [(field.name, pa.nulls(0, field.type)) for field in schema]
