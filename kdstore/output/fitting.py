"""Laying out a table in columns. On a terminal, it is rounded and cut to fit."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Ints
from kdstore.base.arrow import from_numpy, is_text, text, texts, to_floats
from kdstore.interface.hit_table import Rows
from kdstore.output.render import joined, terminal_cells

_GAP, _MORE = "  ", "\N{HORIZONTAL ELLIPSIS}"
_WIDEST_PADDING = 60  # one long cell does not widen its whole column
_NARROWEST_TEXT = 12
_COMPUTED = ("distance", "probability", "value")  # and those that start with p_; stored numbers keep their digits
_SHOWN_DIGITS = 6
# The characters that take two places in a terminal, and those that take none.
_WIDE = "[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60\U0001f300-\U0001faff\U00020000-\U0003fffd]"
_COMBINING = r"\p{Mn}"


def aligned_lines(batches: Iterable[Rows], screen: int | None) -> Iterator[Any]:
    """`screen` is a terminal's width. The first batch sets the columns' widths, and a later one can only widen them."""
    widths: dict[str, int] = {}
    for batch in batches:
        cells = {name: _cells(name, values, not widths, screen is not None) for name, values in batch.items()}
        for name, own in cells.items():
            widths[name] = max(widths.get(name, 0), min(_WIDEST_PADDING, int(_widths(own).max(initial=0))))
        shown = widths if screen is None else _fitted(widths, [name for name in batch if is_text(batch[name])], screen)
        padded = []
        for name, width in shown.items():
            own = cells[name] if screen is None else _cut(cells[name], width)
            spaces = pc.binary_repeat(text(" "), from_numpy(np.maximum(width - _widths(own), 0)))
            padded.append(joined(own, spaces) if is_text(batch[name]) else joined(spaces, own))
        more = [_MORE] if len(shown) < len(widths) else []
        yield joined(pc.utf8_rtrim(joined(*padded, *more, by=_GAP), " "), "\n")


def _cells(name: str, values: Any, with_heading: bool, rounded: bool) -> Any:
    if rounded and pa.types.is_floating(values.type) and (name in _COMPUTED or name.startswith("p_")):
        cells = texts(list(map(_short, to_floats(values).tolist())))
    else:
        cells = pc.coalesce(terminal_cells(values), text(""))
    return pa.concat_arrays([terminal_cells(texts([name])), cells]) if with_heading else cells


def _short(number: float) -> str:
    """A distance in metres keeps all its whole digits."""
    if number != number:
        return ""
    return f"{number:.0f}" if 10 ** (_SHOWN_DIGITS - 1) <= abs(number) < 1e12 else f"{number:.{_SHOWN_DIGITS}g}"


def _widths(cells: Any) -> Ints:
    widths = to_floats(pc.utf8_length(cells))
    if pc.string_is_ascii(cells).false_count:
        wide, combining = (to_floats(pc.count_substring_regex(cells, kind)) for kind in (_WIDE, _COMBINING))
        widths = widths + wide - combining
    return widths.astype(np.int64)


def _fitted(widths: dict[str, int], of_text: list[str], screen: int) -> dict[str, int]:
    """Columns that do not fit even with narrow text are left out from the right. Then the widest text gives way."""

    def total(shown: dict[str, int], most: int) -> int:
        own = sum(min(width, most) if name in of_text else width for name, width in shown.items())
        return own + len(_GAP) * (len(shown) - 1) + len(_GAP + _MORE) * (len(shown) < len(widths))

    shown = dict(list(widths.items())[:screen])
    while len(shown) > 1 and total(shown, _NARROWEST_TEXT) > screen:
        shown.popitem()
    most = next(
        (most for most in range(_WIDEST_PADDING, _NARROWEST_TEXT, -1) if total(shown, most) <= screen), _NARROWEST_TEXT
    )
    return {name: min(width, most) if name in of_text else width for name, width in shown.items()}


def _cut(cells: Any, width: int) -> Any:
    too_wide = _widths(cells) > width
    if not too_wide.any():
        return cells
    short = pc.utf8_slice_codeunits(cells.filter(from_numpy(too_wide)), 0, width - 1)
    while (still := _widths(short) >= width).any():
        short = pc.if_else(from_numpy(still), pc.utf8_slice_codeunits(short, 0, -1), short)
    return pc.replace_with_mask(cells, from_numpy(too_wide), joined(short, _MORE))
