"""What the builder reads: a stream of points with their labels and stored columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kdstore.base.arrays import Array, Ints
from kdstore.spaces.metrics import MINKOWSKI


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of the input; a few megabytes, where they had to be read."""

    points: Array  # (n, dimensions), any real dtype and order
    cells: dict[str, Any] = field(default_factory=dict)  # an Arrow array for the label and each stored column
    rows: Ints | None = None  # (n,) ascending row numbers; None where they run on from the last batch's


class Source(ABC):
    """A table whose columns have their roles. Names are unique across coordinates, label and columns."""

    coords: tuple[str, ...]  # geo: latitude, longitude; sky: right ascension, declination
    dtype: str = "float64"  # "float32" only where every coordinate is
    metric: str = MINKOWSKI.name  # the one asked for, else the one that the names call for
    label: str | None = None
    columns: tuple[str, ...] = ()
    layout: tuple[str, ...] = ()  # every column of the table, in its order
    named: bool = False  # whether the names came from a header
    angle_unit: str | None = None  # "hours" or "radians", where the angles were converted from one of those
    expected_rows: int | None = None  # an estimate, for progress and the check on disk space
    row_count: int = 0  # data rows, skipped ones counted; final once `batches` is exhausted

    def describe_like(self, other: "Source") -> None:
        """Take on all of the above from another source."""
        for name in Source.__annotations__:
            setattr(self, name, getattr(other, name))

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """One pass over the rows."""

    def settle(self, name: str, cells: Any) -> Any:
        """A batch's cells in their column's final type: int64, float64, bool, string or large_string.

        Called once `batches` is exhausted, as only the last row shows whether a column of text is all numbers.
        """
        return cells

    def place(self, row: int) -> str | None:
        """Where a row of the current batch stands, such as "a.csv, line 7", for an error message."""
        return None

    def split(self) -> "Sequence[Source]":
        """Consecutive pieces that other processes can read instead, or none if only this process can read the rows.

        A source that has been split can be pickled, and so can its pieces, before and after they are read.
        """
        return ()

    def merge(self, pieces: "Sequence[Source]") -> None:
        """Take over what the pieces found when they were read, as if this source had read all the rows itself."""
        raise NotImplementedError("only a source that splits can merge")
