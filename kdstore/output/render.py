"""Columns as the text of CSV, JSON or a terminal, a whole column at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrow import from_numpy, is_text, matches, null_where, text, texts, to_floats
from kdstore.base.text import CONTROL, json_escaped, printable

_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_HARMLESS = r" *[-+](inf|(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?)? *"  # a number, or a lone sign


def joined(*parts: Any, by: str = "") -> Any:
    """Row by row; a part is a column, or text for every row. Null counts as empty."""
    columns = [text(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*columns, text(by), null_handling="replace")


def cells_as_text(cells: Any) -> Any:
    """A float gets the shortest digits that give it back, and stays visibly a float."""
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.large_string())
    values = to_floats(cells)
    digits = cells.cast(pa.float64()).cast(pa.large_string())
    whole = from_numpy((values == np.trunc(values)) & np.isfinite(values))
    return _changed(digits, whole, lambda some: pc.if_else(pc.match_substring(some, "e"), some, joined(some, ".0")))


def csv_cells(cells: Any, terminal: bool, formula_guard: bool) -> Any:
    if not is_text(cells):
        return cells_as_text(cells)
    cells = terminal_cells(cells) if terminal else cells_as_text(cells)
    if not (odd := pc.match_substring_regex(cells, rf'{_FORMULA}|[",\r\n]')).true_count:
        return cells

    def guard(some: Any) -> Any:
        if formula_guard:
            some = _changed(some, _formulas(some), lambda risky: joined("'", risky))
        return _changed(some, pc.match_substring_regex(some, r'[",\r\n]'), lambda raw: _quoted(raw, '""'))

    return _changed(cells, odd, guard)


def count_formulas(cells: Any) -> int:
    """The cells that CSV would guard."""
    return _formulas(cells.filter(pc.match_substring_regex(cells, _FORMULA))).true_count if is_text(cells) else 0


def _formulas(cells: Any) -> Any:
    return pc.and_not(pc.match_substring_regex(cells, _FORMULA), matches(cells, _HARMLESS))


def terminal_cells(cells: Any) -> Any:
    return _escaped(cells_as_text(cells), printable) if is_text(cells) else cells_as_text(cells)


def json_cells(cells: Any) -> Any:
    if is_text(cells):
        quoted = _quoted(pc.replace_substring(cells_as_text(cells), "\\", "\\\\"), '\\"')
        rendered = null_where(cells.is_null(), _escaped(quoted, json_escaped))
    elif pa.types.is_floating(cells.type):
        rendered = cells_as_text(null_where(pc.invert(pc.is_finite(cells)), cells))  # JSON has no NaN or infinity
    else:
        rendered = cells_as_text(cells)
    return pc.coalesce(rendered, text("null"))


def _quoted(cells: Any, escaped_quote: str) -> Any:
    return joined('"', pc.replace_substring(cells, '"', escaped_quote), '"')


def _escaped(cells: Any, escape: Callable[[str], str]) -> Any:
    """Control characters are rare, so Python handles the cells that have them."""
    risky = pc.match_substring_regex(cells, CONTROL)
    return _changed(cells, risky, lambda some: texts([escape(cell) for cell in some.to_pylist()]))


def _changed(cells: Any, mask: Any, change: Callable[[Any], Any]) -> Any:
    return pc.replace_with_mask(cells, mask, change(cells.filter(mask))) if mask.true_count else cells
