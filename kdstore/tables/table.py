"""What every format's reader returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np

from kdstore.base.arrays import Ints
from kdstore.tables.names import unique_names

CHUNK_BYTES = 2**22


@dataclass(frozen=True)
class Chunk:
    """Consecutive data rows, column by column.

    `columns` is a transposed matrix, or Arrow arrays of int64, float32, float64, bool, large_string (text)
    or string (cells of a text file, which may turn out to be numbers).
    """

    columns: Any
    origin: str  # such as "a.csv, line"
    lines: Ints | range  # where each row stands in its file
    faults: dict[int, str] = field(default_factory=dict)  # by position, the rows that could not be split into cells
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_matrix(self) -> bool:
        return isinstance(self.columns, np.ndarray)

    def place(self, position: int) -> str:
        return f"{self.origin} {self.lines[position]}"


class Table:
    """One input, open for one pass. `sample` is its first chunk, or None where it has no rows."""

    def __init__(
        self,
        name: str,
        header: Sequence[str] | int,
        chunks: Iterator[Chunk],
        expected_rows: int | None = None,
        kind: Literal["table", "array", "cloud"] = "table",
    ) -> None:
        """`header` is the columns' names, or only their number."""
        self.name, self.expected_rows, self.kind = name, expected_rows, kind
        self.named = not isinstance(header, int)
        self.header = ("",) * header if isinstance(header, int) else tuple(cell.strip() for cell in header)
        self.names = unique_names(self.header)
        filled = filter(len, chunks)
        self.sample = next(filled, None)
        self.chunks: Iterator[Chunk] = chain([self.sample] if self.sample else [], filled)


def chunk_rows(row_bytes: int) -> int:
    return max(1, CHUNK_BYTES // max(1, row_bytes))
