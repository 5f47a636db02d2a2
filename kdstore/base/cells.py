"""Cells of any type, brought into the few Arrow types that the rest of kdstore handles."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.errors import DataError


def plain_cells(cells: Any) -> Any:
    """As int64, float32, float64, bool or large_string. Decimals become string: text that may be numbers."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain_cells(cells.dictionary_decode())
    if kind in (pa.float32(), pa.float64(), pa.bool_()):
        return cells
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_decimal(kind):
        return cells.cast(pa.string())
    for target in (pa.int64(), pa.large_string()) if pa.types.is_integer(kind) else (pa.large_string(),):
        try:
            return cells.cast(target)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return pa.array([as_text(cell) for cell in cells.to_pylist()], pa.large_string())


def as_text(value: Any) -> str | None:
    """Nested values as JSON, and bytes in hexadecimal."""
    if value is None or isinstance(value, str):
        return value
    return value.hex() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False, default=str)


def cells_to_arrow(name: str, values: Any) -> Any:
    """A Python caller's labels or column, in the type that an index stores."""
    if isinstance(values, np.ndarray) and values.ndim != 1:
        raise DataError(f"{name!r} must have one value a row, not the shape {values.shape}")
    try:
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise DataError(f"{name!r} must be all numbers or all text: {error}") from None
    if pa.types.is_nested(array.type):
        raise DataError(f"{name!r} must be all numbers or all text, not {array.type}")
    cells = plain_cells(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)
    wider = {pa.float32(): pa.float64(), pa.string(): pa.large_string()}
    return cells.cast(wider.get(cells.type, cells.type))
