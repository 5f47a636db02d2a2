"""What a table's first rows show about its columns."""

from functools import cache

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.base.text import fold, words
from kdstore.tables.names import is_identifier, listed, spelled
from kdstore.tables.table import Table

_MOST_CLASSES = 100
_ROW_NUMBER_NAMES = ("", "row", "no", "nr", "num", "number", "row number")


class Survey:
    def __init__(self, table: Table) -> None:
        assert table.sample is not None
        self.table, self.sample = table, table.sample
        self.content, self.numbers = cache(self._content), cache(self._numbers)

    def listed(self, columns: tuple[int, ...] | list[int]) -> str:
        """For a message."""
        return listed(self.table.names[column] for column in columns)

    def spelled(self, *columns: int) -> str:
        """For an option."""
        return spelled(self.table.names, columns, self.table.named)

    def holding(self, content: str, without: tuple[int | None, ...] = ()) -> list[int]:
        """The columns of "numbers", "text", "identifier" or "other"."""
        left_out = set(without)
        columns = (column for column in range(len(self.table.names)) if column not in left_out)
        return [column for column in columns if self.content(column) == content]

    def values(self, column: int) -> Floats:
        """The cells that are numbers."""
        numbers = self.numbers(column)
        return numbers[np.isfinite(numbers)]

    def has_coordinates(self, column: int) -> bool:
        """Whether any cell is a number or an angle."""
        from kdstore.base.arrow import is_text
        from kdstore.tables.sexagesimal import sexagesimal_degrees

        cells = self.sample.columns[column]
        if len(self.values(column)):
            return True
        return is_text(cells) and bool(np.isfinite(sexagesimal_degrees(cells, False)).any())

    def strays(self, column: int) -> Array:
        """For each row, whether its cell is neither a number nor a way to say that there is none."""
        from kdstore.tables.cells import missing_cells

        unread = ~np.isfinite(self.numbers(column))
        return unread & ~missing_cells(self.sample.columns[column]) if unread.any() else unread

    def is_whole(self, column: int) -> bool:
        return not (self.values(column) % 1).any()

    def counts_rows(self, column: int) -> bool:
        values = self.values(column)
        return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())

    def may_be_class(self, column: int) -> bool:
        """A measurement in whole numbers has ever more values as rows are added, and a class has not."""
        count = len(self.values(column))
        most = min(_MOST_CLASSES, count // 2, 2 * count**0.5)
        return self.is_whole(column) and 1 < len(np.unique(self.values(column))) <= most

    def _numbers(self, column: int) -> Floats:
        """With NaN for the other cells. The decimal mark is the column's own, as the plan has yet to choose one."""
        cells = self.sample.columns[column]
        if self.sample.is_matrix:
            return cells.astype(np.float64)
        from kdstore.tables.cells import numbers_of
        from kdstore.tables.decimals import shown_mark

        numbers = numbers_of(cells, ".")
        if np.isnan(numbers).sum() > cells.null_count:
            numbers = numbers_of(cells, shown_mark([cells]) or ".", grouped=True)
        return numbers

    def _content(self, column: int) -> str:
        declared = self.table.declared
        if self.sample.is_matrix and column not in declared.identifiers:
            return "numbers"
        if column in declared.identifiers or (self.table.named and self._is_identifier(column)):
            return "identifier"
        if column == declared.geometry:
            return "other"
        from kdstore.tables.cells import content_of

        return "text" if column in declared.categories else content_of(self.sample.columns[column])

    def _is_identifier(self, column: int) -> bool:
        name = self.table.header[column]
        if column == 0 and words(name) in _ROW_NUMBER_NAMES and (not name or self.counts_rows(0)):
            return not {"col", "column"} & set(map(fold, self.table.names))
        return is_identifier(name)
