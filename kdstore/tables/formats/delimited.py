"""Delimited text, parsed by Arrow block by block, with the line of every row known."""

import io
import os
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
from kdstore.base.text import counted
from kdstore.errors import DataError
from kdstore.tables.formats.dialect import COMMENT, SURE_COMMENT, Dialect, find_dialect
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.quoting import refuse_merged_rows, refuse_stray_quote, stop_for_quote
from kdstore.tables.formats.separator import Separator
from kdstore.tables.formats.text import LINE_END, MAX_ROW_CHARACTERS, line_count, split_lines, utf8
from kdstore.tables.streams import is_plain_file
from kdstore.tables.table import Chunk, Declared, Table

_SAMPLE_LINES = 300
_MOST_COMMENTS = 20_000  # lines above the table


def read(given: Input) -> Table:
    return read_delimited(given.blocks(), given)


def read_delimited(blocks: Iterator[str], given: Input, **assumed: Any) -> Table:
    """`assumed` are the options that a format settles, unless the user has given them."""
    name, options = given.name, given.options
    options = replace(options, **{key: value for key, value in assumed.items() if getattr(options, key) is None})
    head, skipped = next(blocks, ""), options.skip_lines or 0
    lines = _first_lines(head, skipped)
    utf8("".join(lines[skipped:]), name, 1 + skipped)
    dialect = find_dialect(lines, name, options)
    body = head[sum(map(len, lines[: dialect.start])) :]
    chunks = _chunks(chain([body], blocks), name, dialect, trusts_quotes=options.quote is not None)
    table = Table(name, dialect.header or dialect.width, chunks)
    if table.sample is None:
        return table
    used, rows = _used_columns(table, table.sample), len(table.sample)
    expected = (
        max(rows, rows * os.fstat(given.stream.fileno()).st_size // len(head)) if is_plain_file(given.stream) else None
    )
    header = table.header[used] if table.named else used.stop - used.start
    chunks = (_without_margins(chunk, used) for chunk in table.chunks)
    return Table(name, header, chunks, expected, Declared(delimiter=dialect.separator.mark))


def _first_lines(head: str, skipped: int) -> list[str]:
    """Enough to tell the dialect by, however many comments come first."""
    source = io.StringIO(head, newline="")
    lines = list(islice(source, skipped))
    for line in islice(source, _MOST_COMMENTS):
        lines.append(line)
        if line.strip() and not COMMENT.match(line):
            break
    return lines + list(islice(source, _SAMPLE_LINES))


def _chunks(blocks: Iterator[str], name: str, dialect: Dialect, trusts_quotes: bool) -> Iterator[Chunk]:
    line, unfinished, separator = dialect.start + 1, "", dialect.separator
    for block in blocks:
        block = unfinished + block
        if not dialect.width:
            if block.strip(" \t\r\n,;|"):
                raise DataError(f"{name} has no table in its first {dialect.start} lines; give `skip_lines=`")
            continue
        data = separator.tidy(utf8(block, name, line))
        # The added empty line comes back as a row of its own, unless a quoted cell is still open.
        columns, ragged = _parse(data + b"\r\n", dialect)
        count = len(columns[0])
        heights = np.ones(count, np.int64)
        if separator.quote and separator.quote in block:
            refuse_stray_quote(data, separator, name, line)
            for cells in columns:
                heights += _line_ends(cells)
            heights[list(ragged)] = [1 + line_count(row.text) for row in ragged.values()]
        starts = offsets_of(heights)
        is_open = count - 1 in ragged or heights[-1] > 1
        lines = split_lines(block) if is_open or (heights > 1).any() else []
        for row in () if trusts_quotes else np.flatnonzero(heights[:-1] > 1):
            place = f"{name}, line {line + starts[row]}"
            refuse_merged_rows(lines[starts[row] : starts[row + 1]], separator, dialect.width, place)
        unfinished = "".join(lines[starts[-2] :]) if is_open else ""

        blank = _blank_rows(columns)
        blank[list(ragged)] = [_is_no_row(row, separator) for row in ragged.values()]
        kept = np.flatnonzero(~blank[:-1])
        faults = {
            int(np.searchsorted(kept, position)): f" has {counted(row.actual_columns, 'cell')}, not {dialect.width}"
            for position, row in ragged.items()
            if position < count - 1 and not blank[position]
        }
        columns = [cells[:-1] if len(kept) == count - 1 else cells.take(from_numpy(kept)) for cells in columns]
        yield Chunk(columns, f"{name}, line", line + starts[kept], faults)
        line += int(starts[-2])
        if len(unfinished) > MAX_ROW_CHARACTERS:
            break
    if unfinished:
        stop_for_quote(f"{name}, line {line} opens a quote that never closes.")


def _is_no_row(ragged: Any, separator: Separator) -> bool:
    """Whether a line of the wrong width is empty or a comment. One cell of Ctrl-Z ends an old DOS file."""
    text = ragged.text
    is_comment = SURE_COMMENT.match(text) or (ragged.actual_columns == 1 and COMMENT.match(text))
    return not text.strip(f" \t\x1a{separator.mark}") or (bool(is_comment) and not line_count(text))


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


def _used_columns(table: Table, sample: Chunk) -> slice:
    """All but the nameless, empty columns at the edges, which spare separators leave."""

    def is_used(column: int) -> bool:
        return bool(table.header[column]) or not _blank_rows([sample.columns[column]]).all()

    columns = range(len(table.header))
    return slice(next(filter(is_used, columns), 0), next(filter(is_used, reversed(columns)), columns[-1]) + 1)


def _without_margins(chunk: Chunk, used: slice) -> Chunk:
    for cells in chunk.columns[: used.start] + chunk.columns[used.stop :]:
        for position in np.flatnonzero(~_blank_rows([cells])):
            chunk.faults[int(position)] = " has a cell outside the table's columns"
    return replace(chunk, columns=chunk.columns[used])
