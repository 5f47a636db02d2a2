"""One column of values in flat arrays: the form that the file, the wire and Arrow share."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kdstore.base.arrays import BYTE, INT64, Array, Ints

Kind = Literal["int", "float", "bool", "text"]
DTYPES: dict[Kind, str] = {"int": "<i8", "float": "<f8", "bool": "|u1", "text": "|u1"}
_FEW_CELLS = 256
_OBJECT = np.dtype(object)


@dataclass(slots=True)
class Column:
    kind: Kind
    values: Array  # of DTYPES[kind]; for text, the UTF-8 bytes of all cells
    offsets: Ints | None = None  # text only: cell i is values[offsets[i]:offsets[i + 1]]
    valid: Array | None = None  # bool; None where the column has no nulls

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Column: {len(self):,} of {self.kind}, from {reprlib.repr(self.part(0, min(len(self), 3)).to_list())}>"

    def to_numpy(self) -> Array:
        """Text, and any column that may hold nulls, becomes an object array with None for null."""
        if self.offsets is not None:  # Arrow is quicker for each cell, and slower to start
            few = len(self.offsets) <= _FEW_CELLS
            return np.array(self.to_list(), _OBJECT) if few else self.to_arrow().to_numpy(zero_copy_only=False)
        values = self.values.astype(bool) if self.kind == "bool" else self.values
        if self.valid is not None:
            values = values.astype(object)
            values[~self.valid] = None
        return values

    def to_list(self) -> list[Any]:
        """Python values, with None for null."""
        if self.offsets is None:
            cells = (self.values.astype(bool) if self.kind == "bool" else self.values).tolist()
        else:
            text, cells, start = self.values.tobytes(), [], 0
            for stop in self.offsets.tolist()[1:]:
                cells.append(text[start:stop].decode())
                start = stop
        if self.valid is None or all(valid := self.valid.tolist()):
            return cells
        return [cell if is_valid else None for cell, is_valid in zip(cells, valid, strict=True)]

    def part(self, start: int, stop: int) -> "Column":
        valid = None if self.valid is None else self.valid[start:stop]
        if self.offsets is None:
            return Column(self.kind, self.values[start:stop], None, valid)
        offsets = self.offsets[start : stop + 1]
        return Column(self.kind, self.values[offsets[0] : offsets[-1]], offsets - offsets[0], valid)

    def to_arrow(self) -> Any:
        """Built from buffers, because `pyarrow.array` would import pandas."""
        import pyarrow as pa

        def bits(flags: Array) -> Array:
            return np.packbits(flags, bitorder="little")

        types = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_(), "text": pa.large_string()}
        parts = [bits(self.values) if self.kind == "bool" else self.values]
        if self.offsets is not None:
            parts.insert(0, self.offsets)
        validity = None if self.valid is None else pa.py_buffer(bits(self.valid))
        buffers = [validity, *(pa.py_buffer(np.ascontiguousarray(part)) for part in parts)]
        return pa.Array.from_buffers(types[self.kind], len(self), buffers)

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> "Column":
        cells, ends, size = [], [0], 0
        for text in texts:
            cells.append(cell := text.encode("utf-8", "replace"))
            ends.append(size := size + len(cell))
        return cls("text", np.frombuffer(b"".join(cells), BYTE), np.array(ends, INT64))

    @classmethod
    def from_arrow(cls, array: Any) -> "Column":
        """From an Arrow array of int64, float64, bool, string or large_string."""
        import pyarrow as pa

        def view(source: Any, buffer: int, dtype: str, count: int) -> Array:
            return np.frombuffer(source.buffers()[buffer] or bytes(8), dtype, source.offset + count)[source.offset :]

        def flags(source: Any) -> Array:
            return view(source.cast(pa.uint8()), 1, "u1", len(source))

        valid = flags(array.is_valid()).view(bool) if array.null_count else None
        if pa.types.is_boolean(array.type):
            values = flags(array)
            return cls("bool", values if valid is None else values * valid, None, valid)
        if array.type in (pa.int64(), pa.float64()):
            kind: Kind = "int" if array.type == pa.int64() else "float"
            values = view(array, 1, DTYPES[kind], len(array))
            return cls(kind, values if valid is None else np.where(valid, values, 0), None, valid)
        array = array.cast(pa.large_string())
        offsets = view(array, 1, "<i8", len(array) + 1)
        text = np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls("text", text, offsets - offsets[0], valid)
