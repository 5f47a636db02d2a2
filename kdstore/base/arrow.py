"""Between NumPy, Python and Arrow by buffers: pyarrow's own conversions import pandas, which takes half a second."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array
from kdstore.base.column import Column


def from_numpy(values: Array, valid: Array | None = None) -> Any:
    """A flat array of numbers or booleans, null where not `valid`."""
    if values.dtype.kind == "b":
        return Column("bool", values, None, valid).to_arrow()
    native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(native.dtype), len(native), [validity, pa.py_buffer(native)])


def to_floats(array: Any) -> Array:
    """Numbers or booleans as float64, with NaN for null."""
    column = Column.from_arrow(array.cast(pa.float64(), safe=False))
    return column.values if column.valid is None else np.where(column.valid, column.values, np.nan)


def to_flags(array: Any) -> Array:
    """Booleans, with False for null."""
    return Column.from_arrow(array).values.astype(bool)


def texts(cells: Sequence[str]) -> Any:
    return Column.of_texts(cells).to_arrow()


def text(cell: str) -> Any:
    """A scalar of large_string."""
    return texts([cell])[0]


def null_where(mask: Any, array: Any) -> Any:
    return pc.if_else(mask, pa.nulls(1, array.type)[0], array) if mask.true_count else array


def matches(cells: Any, pattern: str) -> Any:
    """Whether each whole cell matches, without regard to case."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)


def is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string())
