"""Which cells of a text file are numbers."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.arrow import from_numpy, is_text, matches, null_where, to_flags, to_floats
from kdstore.base.cells import plain_cells, whole_if_float, widened
from kdstore.base.text import NUMBER
from kdstore.tables.names import is_identifier
from kdstore.tables.table import Chunk

# These patterns mean the same to Python's `re` and to Arrow's RE2.
# Wider than what can be read, so that a column of 1,234.5 is refused instead of being taken for text.
NUMBER_LIKE = (
    "[-+\u2212]?(\\d{1,3}([,. '\u00a0\u202f]\\d{3})+([.,]\\d*)?|\\d+[.,]?\\d*|[.,]\\d+)(e[-+]?\\d+|d[-+]\\d+)?"
)
MISSING = r"|\?+|-+|\.|na|n/a|[-+]?nan|[-+]?inf(inity)?|null|none|\\n|#[a-z/0]+[!?]?"

_FRACTION = r"((0|[1-9]\d*)\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]\d+"
_SHORT_WHOLE = r"0|[1-9]\d{0,14}"  # float64 holds each of these
_REAL = {
    "label": rf"-?({_FRACTION}|{_SHORT_WHOLE})",
    "other": rf"[-+]?({_FRACTION}|({_SHORT_WHOLE})(e\d+)?|nan|inf)",
}
_MOST_SPELLINGS = 1000  # a label with more is a measurement
Role = Literal["label", "key", "identifier", "other"]


def cells_of(chunk: Chunk, column: int, rows: Ints | None = None) -> Any:
    """A column, or some rows of it, as Arrow, with null for a text file's empty cells."""
    cells = chunk.columns[column]
    if chunk.is_matrix:
        cells = plain_cells(from_numpy(cells))
    cells = cells if rows is None else cells.take(from_numpy(rows))
    return _empty_as_null(cells) if cells.type == pa.string() else cells


def trimmed(cells: Any) -> Any:
    return _empty_as_null(pc.utf8_trim_whitespace(cells))


def numbers_of(cells: Any, decimal: str, grouped: bool = False) -> Floats:
    """float64, with NaN for a cell that is empty or no number. `grouped` allows separators between thousands."""
    if not is_text(cells):
        return to_floats(cells)
    try:
        return to_floats(_with_points(cells, decimal))
    except pa.ArrowInvalid:
        cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\u2212", "-")
    if grouped:
        separator = f"[{'.' if decimal == ',' else ','} '\u00a0\u202f]"
        in_groups = matches(cells, rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal}]\d*)?")
        cells = pc.if_else(in_groups, pc.replace_substring_regex(cells, separator, ""), cells)
    cells = _with_points(cells, decimal)
    return to_floats(null_where(pc.invert(matches(cells, NUMBER)), cells))


def missing_cells(cells: Any) -> Array:
    """For each cell, whether it is empty, or is one of the usual ways to say so."""
    if not is_text(cells):
        return ~np.isfinite(to_floats(cells))
    return ~to_flags(pc.invert(matches(pc.utf8_trim_whitespace(cells), MISSING)))


def content_of(cells: Any) -> Literal["numbers", "text", "other"]:
    """What most of a column is. Some bad cells do not make it text, or it would be left out without a word."""
    if cells.null_count == len(cells) or cells.type == pa.bool_():
        return "other"
    if cells.type != pa.string():
        return "text" if is_text(cells) else "numbers"
    cells = trimmed(cells).drop_null()
    if not len(cells):
        return "other"
    numbers = matches(cells, NUMBER_LIKE).true_count
    if not numbers or matches(cells, r"0\d+").true_count:
        return "text"
    return "numbers" if numbers == len(cells) or 2 * numbers >= matches(cells, MISSING).false_count else "text"


@dataclass
class Typing:
    """The narrowest type that loses nothing of a column's cells so far."""

    role: Role = "other"
    whole: bool = True  # int64 holds every cell
    real: bool = True  # float64 holds every cell
    fraction: bool = False  # some cell is beyond doubt a real number, and no code such as 1e5 or +1
    boolean: bool = True
    filled: bool = False
    spellings: set[str] = field(default_factory=set)  # of a label's first fractions

    @classmethod
    def of_column(cls, name: str) -> "Typing":
        return cls("identifier" if is_identifier(name) else "other")

    def see(self, cells: Any, decimal: str) -> Any:
        """Take note of a batch's cells, and return them ready for `settle`."""
        untyped = cells.type == pa.string()
        if untyped and self.role in ("label", "key"):
            cells = trimmed(cells)  # a stray space must not make a class, or hide a key
        elif self.role == "key":
            cells = whole_if_float(cells)
        if cells.null_count < len(cells):
            self.filled = True
            self.boolean &= cells.type == pa.bool_()
            if not untyped:
                self._see_typed(cells)
            elif self.whole or self.real:
                self._see_text(self._plain(_with_points(trimmed(cells), decimal)))
        return cells

    def merge(self, other: "Typing") -> None:
        """Take note of what another reader saw of the same column."""
        self.whole &= other.whole
        self.real &= other.real
        self.boolean &= other.boolean
        self.fraction |= other.fraction
        self.filled |= other.filled
        self.spellings |= other.spellings

    def settle(self, cells: Any) -> Any:
        cells = widened(cells)
        if self.filled and self.boolean:
            return cells.cast(pa.bool_())
        spellings = {text.removeprefix("-") if float(text) == 0 else text for text in self.spellings}
        merges_classes = len(set(map(float, spellings))) < len(spellings)  # such as 1.1 and 1.10
        if not self.filled or merges_classes or not (self.whole or (self.real and self.fraction)):
            return cells.cast(pa.large_string())
        if is_text(cells):
            cells = self._plain(pc.replace_substring(trimmed(cells), ",", "."))
        return cells.cast(pa.int64() if self.whole else pa.float64())

    def _plain(self, cells: Any) -> Any:
        """The key 7.0 is 7, as pandas and spreadsheets may save it so."""
        has_points = self.role == "key" and pc.match_substring(cells, ".").true_count
        return pc.replace_substring_regex(cells, r"\.0+$", "") if has_points else cells

    def _see_typed(self, cells: Any) -> None:
        if cells.type == pa.int64():
            self.real &= not (np.abs(to_floats(cells)) >= 2**53).any()
        elif pa.types.is_floating(cells.type):
            self.whole, self.fraction = False, True
        else:
            self.whole = self.real = False

    def _see_text(self, cells: Any) -> None:
        if self.whole and (integers := _exact_integers(cells)) is not None:
            self._see_typed(integers)
            return
        self.whole = False
        self.real = self.real and self.role in _REAL and not matches(cells, _REAL[self.role]).false_count
        self.fraction = self.fraction or (self.real and matches(cells, f"[-+]?({_FRACTION})").true_count > 0)
        if self.real and self.role == "label" and len(self.spellings) < _MOST_SPELLINGS:
            self.spellings |= {cell for cell in cells.unique()[:_MOST_SPELLINGS].to_pylist() if "." in (cell or "")}


def _exact_integers(cells: Any) -> Any:
    """The cells as int64, if that gives the same text back; else None."""
    try:
        integers = cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return integers if integers.cast(cells.type).equals(cells) else None


def _with_points(cells: Any, decimal: str) -> Any:
    """Beside decimal commas a point may group thousands, so a cell that has one is made unreadable."""
    return cells if decimal == "." else pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def _empty_as_null(cells: Any) -> Any:
    return null_where(pc.invert(pc.binary_length(cells).cast(pa.bool_())), cells)
