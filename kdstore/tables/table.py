"""What every format's reader returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from kdstore.base.arrays import Ints
from kdstore.tables.names import unique_names

CHUNK_BYTES = 2**22
LONGITUDE_LATITUDE = "OGC:CRS84"  # the coordinate system of GeoJSON and GeoParquet, unless they name another

Faults = dict[int, str]  # by a row's position in its chunk, the rest of a sentence that starts with its place


@dataclass(frozen=True)
class Chunk:
    """Consecutive data rows, column by column.

    `columns` is a transposed matrix, or Arrow arrays of int64, float32, float64, bool, large_string (text)
    or string (cells of a text file, which may turn out to be numbers).
    """

    columns: Any
    origin: str  # such as "a.csv, line"
    lines: Ints | range  # where each row stands in its file
    faults: Faults = field(default_factory=dict)  # the rows that could not be read
    column_faults: dict[int, Faults] = field(default_factory=dict)  # those that matter only if their column is used

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_matrix(self) -> bool:
        return isinstance(self.columns, np.ndarray)

    def place(self, position: int) -> str:
        return f"{self.origin} {self.lines[position]}"


@dataclass(frozen=True)
class Declared:
    """What a file says of itself. Columns are given by their position."""

    geometry: int | None = None  # the column that holds each row's shape
    crs: str | None = None  # its coordinate system, in any form that PROJ reads
    position: tuple[int, ...] = ()  # a cloud's x, y and z
    in_degrees: bool | None = None  # whether that x and y are longitude and latitude; None if the format cannot say
    vectors: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # the columns that each list is spread over
    degrees_per_unit: Mapping[int, float] = field(default_factory=dict)  # for the columns that are angles
    identifiers: frozenset[int] = frozenset()  # such as a pandas index
    categories: frozenset[int] = frozenset()  # even if they are written as numbers
    label: int | None = None
    delimiter: str | None = None  # of a text file, which hints at its decimal mark
    booleans_are_numbers: bool = True
    is_array: bool = False  # a bare matrix, all of whose columns are coordinates
    row_count: int | None = None  # of a table with gaps, whose `lines` are its row numbers
    part: str | None = None  # which of several tables in the file was read, such as "sheet 'May'"


class Table:
    """One input, open for one pass. `sample` is its first chunk, or None where it has no rows."""

    def __init__(
        self,
        name: str,
        header: Sequence[str] | int,
        chunks: Iterator[Chunk],
        expected_rows: int | None = None,
        declared: Declared | None = None,
    ) -> None:
        """`header` is the columns' names, or only their number."""
        self.name, self.expected_rows, self.declared = name, expected_rows, declared or Declared()
        self.named = not isinstance(header, int)
        self.header = ("",) * header if isinstance(header, int) else tuple(cell.strip() for cell in header)
        self.names = unique_names(self.header)
        filled = filter(len, chunks)
        self.sample = next(filled, None)
        self.chunks: Iterator[Chunk] = chain([self.sample] if self.sample else [], filled)

    def widened(self, names: Sequence[str], widen: Callable[[Chunk], Chunk]) -> "Table":
        """The same pass over the rows, with more columns at the end."""
        wider = Table(self.name, (*self.header, *names), map(widen, self.chunks), self.expected_rows, self.declared)
        wider.named = self.named
        return wider


def chunk_rows(row_bytes: int) -> int:
    return max(1, CHUNK_BYTES // max(1, row_bytes))


def chunk_spans(columns: Sequence[Any], count: int) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each chunk of some Arrow columns that have `count` rows."""
    from kdstore.base.sizes import row_spans  # an array needs no Arrow

    return row_spans(columns, count, CHUNK_BYTES)
