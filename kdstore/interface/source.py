"""What the builder reads: a stream of points with their labels and stored columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kdstore.base.arrays import Array, Ints
from kdstore.interface.info import IndexInfo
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
    key: str | None = None  # one of `columns`
    classes_as_text: bool = False
    built_from: tuple[str, ...] = ()  # names without folders, as every caller of a server sees them
    updated_from: tuple[str, ...] = ()
    settings: tuple[tuple[str, Any], ...] = ()  # the build's defaults, where the rows come from an index
    expected_rows: int | None = None  # an estimate, for progress and the check on disk space
    row_count: int = 0  # data rows, skipped ones counted; final once `batches` is exhausted

    def describe_like(self, other: "Source") -> None:
        """Take on all of the above from another source."""
        for name in Source.__annotations__:
            setattr(self, name, getattr(other, name))

    def describe_index(self, info: IndexInfo) -> None:
        """Take on what a build needs to give the same index again."""
        for name in ("coords", "dtype", "metric", "label", "layout", "named", "angle_unit", "key", "classes_as_text"):
            setattr(self, name, getattr(info, name))
        self.columns, self.built_from, self.settings = tuple(info.columns), info.built_from, settings_of(info)

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """One pass over the rows."""

    def settle(self, name: str, cells: Any) -> Any:
        """A batch's cells in their column's final type: int64, float64, bool, string or large_string.

        Called once `batches` is exhausted, as only the last row shows whether a column of text is all numbers.
        """
        return cells

    def place(self, row: int) -> str | None:
        """Where a row that has been read stands, such as "a.csv, line 7", for an error message."""
        return None

    def place_or_row(self, row: int) -> str:
        return self.place(row) or f"row {row}"

    def confirm(self) -> None:  # noqa: B027
        """Called just before the index is published, which an error prevents."""

    def split(self) -> "Sequence[Source]":
        """Consecutive pieces that other processes can read instead, or none if only this process can read the rows.

        A source that has been split can be pickled, and so can its pieces, before and after they are read.
        """
        return ()

    def merge(self, pieces: "Sequence[Source]") -> None:
        """Take over what the pieces found when they were read, as if this source had read all the rows itself."""
        raise NotImplementedError("only a source that splits can merge")


def settings_of(info: IndexInfo, with_space: bool = True) -> tuple[tuple[str, Any], ...]:
    names = ("split", "leaf_size", "k", "weights", "ties", *(("p", "period", "scale") if with_space else ()))
    return tuple((name, getattr(info, name)) for name in names)
