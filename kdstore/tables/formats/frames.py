"""Tables in memory: data frames, Arrow and astropy tables, arrays of records, and mappings of columns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.base.cells import nan_as_null
from kdstore.errors import DataError, UsageError
from kdstore.tables.formats.astro import read_astropy
from kdstore.tables.formats.parquet import arrow_table
from kdstore.tables.formats.typed import Piece, python_column, record_piece, typed_table
from kdstore.tables.table import Table, chunk_spans

NAME = "the table"


def read_frame(frame: Any) -> Table:
    count = len(frame) if hasattr(frame, "shape") else None
    if hasattr(type(frame), "colnames"):
        return read_astropy(frame)
    if hasattr(frame, "iloc"):
        return _read_pandas(frame)
    if isinstance(frame, np.ndarray) and frame.dtype.names and frame.ndim == 1:
        return typed_table(NAME, _in_pieces(record_piece(frame)), count)
    if isinstance(frame, Mapping):
        return typed_table(NAME, _in_pieces([(str(name), python_column(cells)) for name, cells in frame.items()]), None)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise UsageError(f"cannot read a {type(frame).__name__}; give an array, a path, a data frame or an Arrow table")
    reader = pa.RecordBatchReader.from_stream(frame)
    return arrow_table(NAME, reader.schema, reader, count)


def _read_pandas(frame: Any) -> Table:
    """Column by column, so that one which Arrow cannot type does not stop the others."""
    geometry = getattr(frame, "active_geometry_name", None)  # of a GeoDataFrame
    whole = [
        (str(name), nan_as_null(python_column(cells.to_wkb() if cells.dtype.name == "geometry" else cells)))
        for name, cells in frame.items()
    ]
    index = [str(name) for name in frame.index.names if name is not None and name not in frame.columns]
    levels = (frame.index.get_level_values(name) for name in frame.index.names if str(name) in index)
    numbered = not index and list(frame.columns) == list(range(len(whole)))
    whole += zip(index, map(python_column, levels), strict=True)
    crs = frame.crs.to_wkt() if geometry is not None and frame.crs else None
    return typed_table(
        NAME, _in_pieces(whole), len(frame), named=not numbered, geometry=geometry, crs=crs, identifiers=index
    )


def _in_pieces(whole: Piece) -> Iterator[Piece]:
    if len(lengths := {len(cells) for _, cells in whole}) > 1:
        raise DataError(f"the table's columns must have one length, not from {min(lengths):,} to {max(lengths):,}")
    count = max(lengths, default=0)
    for start, stop in chunk_spans([cells for _, cells in whole], count) if count else [(0, 0)]:
        yield [(name, cells[start:stop]) for name, cells in whole]
