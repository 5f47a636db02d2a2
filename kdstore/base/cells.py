"""Cells of any type, brought into the few Arrow types that the rest of kdstore handles."""

import json
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrow import from_numpy, null_where, to_floats
from kdstore.errors import DataError

_BINARY = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)


def arrow_of(values: Any) -> Any:
    """One Arrow array from a NumPy array, a pandas or polars column, or a list. NaN among objects is null."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(values if isinstance(values, np.ndarray) else np.asarray(values))
    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        values = pa.chunked_array(values)
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _from_array(values: Any) -> Any:
    missing = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    values = np.asarray(np.ma.getdata(values))
    if values.ndim > 1:
        items = np.ma.masked_array(values, False if missing is None else missing).ravel()
        return pa.FixedSizeListArray.from_arrays(_from_array(items), int(np.prod(values.shape[1:])))
    if values.dtype.kind in "fiub":
        return from_numpy(values, None if missing is None else ~missing)
    array = pa.array(values.astype(values.dtype.newbyteorder("=")), mask=missing)
    return array.cast(pa.large_string()) if values.dtype.kind == "S" else array  # NumPy's bytes are text


def plain_cells(cells: Any) -> Any:
    """As int64, float32, float64, bool or large_string. Decimals become string: text that may be numbers."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain_cells(cells.dictionary).take(cells.indices)
    if kind in (pa.float32(), pa.float64(), pa.bool_()):
        return cells
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_decimal(kind):
        return cells.cast(pa.string())
    if isinstance(kind, pa.BaseExtensionType) or any(test(kind) for test in _BINARY):
        return cells_as_json(cells.to_pylist())
    for target in (pa.int64(), pa.large_string()) if pa.types.is_integer(kind) else (pa.large_string(),):
        try:
            return cells.cast(target)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return cells_as_json(cells.to_pylist())


def cells_as_json(values: Any) -> Any:
    """Python values as text: nested ones as JSON, and bytes in hexadecimal."""
    return pa.array([_as_text(value) for value in values], pa.large_string())


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes | UUID):
        return _plain(value)
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.hex() if isinstance(value, bytes) else str(value)


def widened(cells: Any) -> Any:
    """float32 cells as the float64 of the same digits, so that 0.3 is still found and shown as 0.3."""
    return cells.cast(pa.string()).cast(pa.float64()) if cells.type == pa.float32() else cells


def cells_to_arrow(name: str, values: Any) -> Any:
    """A Python caller's labels or column, in the type that an index stores."""
    if isinstance(values, str | bytes) or getattr(values, "ndim", 1) != 1:
        shape = f"the shape {values.shape}" if hasattr(values, "shape") else f"the text {values!r:.40}"
        raise DataError(f"{name!r} must have one value a row, not {shape}")
    try:
        array = arrow_of(values)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise DataError(f"{name!r} must be all numbers or all text: {error}") from None
    if pa.types.is_nested(array.type):
        raise DataError(f"{name!r} must be all numbers or all text, not {array.type}")
    cells = widened(nan_as_null(plain_cells(array)))
    return cells.cast(pa.large_string()) if cells.type == pa.string() else cells


def nan_as_null(cells: Any) -> Any:
    """To NumPy and pandas, NaN is an empty cell."""
    return null_where(pc.is_nan(cells), cells) if pa.types.is_floating(cells.type) else cells


def whole_if_float(cells: Any) -> Any:
    """Keys that are whole numbers, which pandas and GIS files may keep as floats."""
    if not pa.types.is_floating(cells.type) or (np.abs(to_floats(cells)) > 2**53).any():
        return cells
    try:
        return nan_as_null(cells).cast(pa.int64())
    except pa.ArrowInvalid:
        return cells
