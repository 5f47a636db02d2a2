"""Whether a table's numbers have decimal points or decimal commas."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrow import is_text, matches
from kdstore.base.column import Column
from kdstore.errors import AmbiguousInputError
from kdstore.tables.cells import NUMBER_LIKE
from kdstore.tables.table import Chunk, Table

_MARKS = (".", ",")
_THOUSANDS = r"[-+]?[1-9]\d{0,2}([.,]\d{3})+"  # or, with one group, a fraction of three digits


def shown_mark(columns: Sequence[Any]) -> str | None:
    """The mark that most cells show beyond doubt, if any does."""
    return _commonest(_marked_numbers(columns))


class DecimalMark:
    """One table's mark. Its coordinates decide it, in the first chunk where they are not all whole."""

    def __init__(self, table: Table, given: str | None, are_angles: bool) -> None:
        self._name, self._delimiter, self._mark = table.name, table.declared.delimiter, given
        self._usual, self._other = (",", ".") if self._delimiter == ";" else (".", ",")
        self._are_angles = are_angles  # which never reach a thousand

    def of(self, chunk: Chunk, coords: Sequence[int]) -> str:
        if self._mark is None:
            self._mark = self._decide([chunk.columns[column] for column in coords])
        if self._mark is None and self._delimiter not in (None, ","):  # only the stored columns can say
            return shown_mark(chunk.columns) or self._usual
        return self._mark or "."

    def _decide(self, columns: Sequence[Any]) -> str | None:
        present = {mark for mark in _MARKS for cells in columns if _holds(cells, mark)}
        if not present:
            return None
        if present == {self._usual}:
            return self._usual
        numbers = _marked_numbers(columns)
        if not len(numbers):
            return None
        if mark := _commonest(numbers):
            return mark
        unusual = numbers.filter(pc.match_substring(numbers, self._other))
        if not len(unusual):
            return self._usual
        if self._are_angles:
            return self._other
        raise AmbiguousInputError(
            f"{self._name}: in {unusual[0].as_py()!r}, the mark may stand before the decimals or between thousands."
        ).offering({"decimal": self._usual}, {"decimal": self._other})


def _holds(cells: Any, mark: str) -> bool:
    return is_text(cells) and bool((Column.from_arrow(cells).values == ord(mark)).any())


def _marked_numbers(columns: Sequence[Any]) -> Any:
    marked = [cells.cast(pa.large_string()) for cells in columns if any(_holds(cells, mark) for mark in _MARKS)]
    cells = pc.utf8_trim_whitespace(pa.concat_arrays([pa.nulls(0, pa.large_string()), *marked]))
    return cells.filter(pc.and_(matches(cells, NUMBER_LIKE), pc.match_substring_regex(cells, "[.,]")))


def _commonest(numbers: Any) -> str | None:
    sure = numbers.filter(pc.invert(matches(numbers, _THOUSANDS)))
    points, commas = (matches(sure, rf".*[{mark}][^.,]*").true_count for mark in _MARKS)
    if not points and not commas:
        return None
    return "," if commas > points else "."
