"""Strict quoting. Arrow's parser forgives a stray quote, and would then merge rows or alter a cell."""

import re
from typing import NoReturn

import numpy as np
import pyarrow.compute as pc

from kdstore.base.column import Column
from kdstore.errors import AmbiguousInputError, Choice
from kdstore.tables.formats.dialect import is_value
from kdstore.tables.formats.separator import Separator
from kdstore.tables.formats.text import LINE_END, line_count

_SHOWN = 60  # characters of the cell at fault


def refuse_stray_quote(data: bytes, separator: Separator, name: str, first_line: int) -> None:
    """Stop where text follows a closing quote. A cell that is still open may close in the next block."""
    whole = Column("text", np.frombuffer(data, np.uint8), np.array([0, len(data)])).to_arrow()
    if pc.match_substring_regex(whole, f"^{separator.sound_rows()}$").true_count:
        return
    text = data.decode()
    sound = re.match(separator.sound_rows(possessive="+"), text)  # slower, but it says how far the text is sound
    assert sound and separator.quote
    quote = re.escape(separator.quote)
    if re.compile(f"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}").match(text, sound.end()):
        cell = re.split(LINE_END, text[sound.end() : sound.end() + _SHOWN])[0].split(separator.mark)[0]
        line = first_line + line_count(text[: sound.end()])
        stop_for_quote(f"{name}, line {line}: the quote that opens {cell!r} does not close at the end of a cell.")


def refuse_merged_rows(lines: list[str], separator: Separator, width: int, place: str) -> None:
    """Stop if the lines of one row would each be a row, were two stray quotes not taken for a pair."""
    rows = [line.rstrip("\r\n").split(separator.mark) for line in lines]
    if all(len(row) == width for row in rows) and any(all(map(is_value, cells)) for cells in zip(*rows, strict=True)):
        cause = f"{place} starts a quoted cell of {len(lines)} lines, each of which looks like a row of its own."
        stop_for_quote(cause, {"quote": separator.quote})


def stop_for_quote(cause: str, *others: Choice) -> NoReturn:
    raise AmbiguousInputError(cause).offering({"quote": "none"}, *others)
