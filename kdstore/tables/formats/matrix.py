"""A NumPy array as a table. Plain numbers are read without Arrow."""

import math
from collections.abc import Callable
from typing import Any

from kdstore.base.arrays import Array, spans
from kdstore.errors import DataError
from kdstore.tables.table import Chunk, Declared, Table, chunk_rows


def array_table(
    name: str, shape: tuple[int, ...], dtype: Any, rows: Callable[[int, int], Array], step: int = 1
) -> Table:
    """`rows` reads from a start to a stop, each a multiple of `step`."""
    if len(shape) not in ((1,) if dtype.names else (1, 2)) or 0 in shape[1:]:
        raise DataError(f"{name} has the shape {shape}; points need (count, dimensions)")
    width = math.prod(shape[1:])
    parts = spans(shape[0], max(1, chunk_rows(width * dtype.itemsize) // step) * step)
    if dtype.names:
        from kdstore.tables.formats.typed import record_piece, typed_table

        return typed_table(name, (record_piece(rows(*part)) for part in parts), shape[0])
    if dtype.kind not in "fiub":
        raise DataError(f"{name} holds {dtype}, not real numbers")
    chunks = (Chunk(rows(*part).reshape(-1, width).T, f"{name}, row", range(*part)) for part in parts)
    return Table(name, width, chunks, shape[0], Declared(is_array=True))
