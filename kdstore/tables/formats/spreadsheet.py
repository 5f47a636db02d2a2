"""A worksheet, read as delimited text so that titles, headers and types follow the same rules."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineWorkbook

from kdstore.errors import UsageError
from kdstore.tables.formats.delimited import read_delimited
from kdstore.tables.names import listed
from kdstore.tables.options import ReadOptions
from kdstore.tables.table import Table, chunk_rows

_SAMPLE_ROWS = 300


def read_sheet(stream: IO[bytes], name: str, member: str | None, options: ReadOptions) -> Table:
    """The sheet called `member`, else the first that holds numbers: one of notes may come before it."""
    with CalamineWorkbook.from_filelike(stream) as book:
        if member is not None and member not in book.sheet_names:
            raise UsageError(f"{name} names no sheet; the file has {listed(book.sheet_names)}")
        titles = [member] if member else book.sheet_names
        sheet = None
        for title in titles:
            found = book.get_sheet_by_name(title, load_merged_cells=False)
            if found.height and any(map(_has_number, islice(found.iter_rows(), _SAMPLE_ROWS))):
                sheet = found
                break
            sheet = sheet or (found if found.height else None)
    blocks = _as_text(sheet.iter_rows(), chunk_rows(16 * sheet.width)) if sheet else iter(())
    return read_delimited(blocks, name, None, replace(options, delimiter=",", quote='"'))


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
