"""Delimited text, parsed by Arrow block by block, with the line of every row known."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kdstore.base.arrays import Array, offsets_of
from kdstore.base.arrow import from_numpy, to_flags, to_floats
from kdstore.errors import DataError
from kdstore.tables.formats.dialect import Dialect, find_dialect
from kdstore.tables.options import ReadOptions
from kdstore.tables.table import Chunk, Table
from kdstore.tables.text import LINE_END, MAX_ROW_CHARACTERS, line_count, split_lines, utf8

_SAMPLE_LINES = 300


def read_delimited(blocks: Iterator[str], name: str, size: int | None, options: ReadOptions) -> Table:
    """`size` is that of the whole text, where it is known."""
    head = next(blocks, "")
    lines = list(islice(io.StringIO(head, newline=""), _SAMPLE_LINES + (options.skip_lines or 0)))
    utf8("".join(lines[options.skip_lines :]), name, 1 + (options.skip_lines or 0))
    dialect = find_dialect(lines, name, options)
    body = head[sum(map(len, lines[: dialect.start])) :]
    table = Table(name, dialect.header or dialect.width, _chunks(chain([body], blocks), name, dialect))
    if table.sample is None:
        return table
    used = _used_columns(table, table.sample)
    chunks = (_without_margins(chunk, used) for chunk in table.chunks)
    expected = None if size is None else max(len(table.sample), len(table.sample) * size // len(head))
    return Table(name, table.header[used] if table.named else used.stop - used.start, chunks, expected)


def _chunks(blocks: Iterator[str], name: str, dialect: Dialect) -> Iterator[Chunk]:
    line, unfinished = dialect.start + 1, ""
    for block in blocks:
        block = unfinished + block
        if not dialect.width:
            if block.strip(" \t\r\n,;|"):
                raise DataError(f"{name} has no table in its first {dialect.start} lines; give --skip-lines")
            continue
        data = dialect.separator.tidy(utf8(block, name, line))
        # The added empty line comes back as a row of its own, unless a quoted cell is still open.
        columns, ragged = _parse(data + b"\r\n", dialect)
        count = len(columns[0])
        heights = np.ones(count, np.int64)
        if dialect.separator.quote and dialect.separator.quote in block:
            for cells in columns:
                heights += _line_ends(cells)
            heights[list(ragged)] = [1 + line_count(row.text) for row in ragged.values()]
        starts = offsets_of(heights)[:-1]
        blank = _blank_rows(columns)
        blank[list(ragged)] = [not row.text.strip(f" \t{dialect.separator.mark}") for row in ragged.values()]
        is_open = count - 1 in ragged or heights[-1] > 1
        unfinished = "".join(split_lines(block)[starts[-1] :]) if is_open else ""
        kept = np.flatnonzero(~blank[:-1])
        faults = {
            int(np.searchsorted(kept, position)): _ragged(row, dialect, first=line + starts[position])
            for position, row in ragged.items()
            if position < count - 1 and not blank[position]
        }
        columns = [cells[:-1] if len(kept) == count - 1 else cells.take(from_numpy(kept)) for cells in columns]
        yield _with_totals(Chunk(columns, f"{name}, line", line + starts[kept], faults, dialect.decimal))
        line += int(starts[-1])
        if len(unfinished) > MAX_ROW_CHARACTERS:
            break
    if unfinished:
        raise DataError(f"{name}, line {line} opens a quote that never closes; mend it, or give --quote none")


def _parse(data: bytes, dialect: Dialect) -> tuple[list[Any], dict[int, Any]]:
    """Columns of text, and by position the rows of another width, whose cells are null."""
    ragged: dict[int, Any] = {}

    def note(row: Any) -> str:
        ragged[row.number - 1] = row
        return "skip"

    names, separator = [str(column) for column in range(dialect.width)], dialect.separator
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator.mark,
            quote_char=separator.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    columns = [cells.chunk(0) if cells.num_chunks == 1 else pa.concat_arrays(cells.chunks) for cells in table.columns]
    if ragged:
        whole = np.ones(len(table) + len(ragged), bool)
        whole[list(ragged)] = False
        columns = [cells.take(from_numpy(np.cumsum(whole) - 1, whole)) for cells in columns]
    return columns, ragged


def _line_ends(cells: Any) -> Array | int:
    text = bytes(cells.buffers()[2] or b"")
    if b"\n" not in text and b"\r" not in text:
        return 0
    return np.nan_to_num(to_floats(pc.count_substring_regex(cells, LINE_END))).astype(np.int64)


def _blank_rows(columns: list[Any]) -> Array:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        blank &= ~to_flags(pc.binary_length(cells).cast(pa.bool_())) | to_flags(pc.ascii_is_space(cells))
        if not blank[:-1].any():
            break
    return blank


def _ragged(row: Any, dialect: Dialect, first: int) -> str:
    fix = "mend it, or give --skip-bad-rows"
    if first <= dialect.start + 1:
        fix = "mend it, or give --delimiter or --skip-lines if the layout was misread"
    return f" has {row.actual_columns} cell{'s' * (row.actual_columns != 1)}, not {row.expected_columns}; {fix}"


def _with_totals(chunk: Chunk) -> Chunk:
    """Mark a spreadsheet's closing row of sums, which would pass for a point."""
    if len(chunk) > 2 and re.fullmatch(r"(?i)\s*(grand )?(totals?|sum):?\s*", chunk.columns[0][-1].as_py() or ""):
        for cells in chunk.columns[1:]:
            try:
                *parts, total = to_floats(pc.replace_substring(cells, ",", "."))
            except pa.ArrowInvalid:
                continue
            if total and np.isclose(sum(parts), total, rtol=1e-4):
                chunk.faults[len(chunk) - 1] = " is a row of totals; remove it, or give --skip-bad-rows"
    return chunk


def _used_columns(table: Table, sample: Chunk) -> slice:
    """All but the nameless, empty columns at the edges, which spare separators leave."""

    def is_used(column: int) -> bool:
        return bool(table.header[column]) or not _blank_rows([sample.columns[column]]).all()

    columns = range(len(table.header))
    return slice(next(filter(is_used, columns), 0), next(filter(is_used, reversed(columns)), columns[-1]) + 1)


def _without_margins(chunk: Chunk, used: slice) -> Chunk:
    for cells in chunk.columns[: used.start] + chunk.columns[used.stop :]:
        for position in np.flatnonzero(~_blank_rows([cells])):
            chunk.faults[int(position)] = " has a cell outside the table's columns; mend it, or give --skip-bad-rows"
    return replace(chunk, columns=chunk.columns[used])
