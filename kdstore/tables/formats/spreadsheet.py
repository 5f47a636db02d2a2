"""A worksheet, read as delimited text so that titles, headers and types follow the same rules."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from kdstore.tables.formats.delimited import read_delimited
from kdstore.tables.formats.input import Input
from kdstore.tables.table import Table, chunk_rows

_SAMPLE_ROWS = 300


def read(given: Input) -> Table:
    """The sheet that is named, else the first visible one that holds numbers: one of notes may come before it."""
    with CalamineWorkbook.from_filelike(given.seekable()) as book:
        sheets = book.sheets_metadata
        titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if given.part is not None:
            titles = [given.chosen_part(book.sheet_names, "sheet")]
        sheet = None
        for title in titles:
            found = book.get_sheet_by_name(title)
            if found.height and any(map(_has_number, islice(found.iter_rows(), _SAMPLE_ROWS))):
                sheet = found
                break
            sheet = sheet or (found if found.height else None)
    blocks = _as_text(sheet.iter_rows(), chunk_rows(16 * sheet.width)) if sheet else iter(())
    table = read_delimited(blocks, replace(given, options=replace(given.options, delimiter=",", quote='"')))
    table.expected_rows = sheet.height if sheet else None
    table.declared = replace(table.declared, part=f"sheet {sheet.name!r}" if sheet and len(sheets) > 1 else None)
    return table


def _has_number(row: list[Any]) -> bool:
    return any(type(cell) in (int, float) for cell in row)


def _as_text(rows: Iterator[list[Any]], count: int) -> Iterator[str]:
    while some := list(islice(rows, count)):
        text = io.StringIO()
        csv.writer(text).writerows([_plain(cell) for cell in row] for row in some)
        yield text.getvalue()


def _plain(cell: Any) -> Any:
    """A workbook keeps whole numbers as floats."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
