"""JSON Lines: one object a line. The keys of the first few megabytes are the columns."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from kdstore.base.arrays import Ints
from kdstore.base.arrow import to_floats
from kdstore.base.cells import as_text
from kdstore.errors import DataError
from kdstore.tables.formats.typed import plain_columns, spread_names, vector_widths
from kdstore.tables.table import Chunk, Table
from kdstore.tables.text import split_lines, utf8


class _Parsed(NamedTuple):
    columns: dict[str, Any]
    mixed: set[str]  # the columns that hold more than one type, as text
    lines: Ints
    faults: dict[int, str]


def read_jsonl(blocks: Iterator[str], name: str) -> Table:
    parsed = _parsed(blocks, name)
    first = next(parsed, None)
    if first is None:
        return Table(name, 0, iter(()))
    if not first.columns:
        raise DataError(f"{name}, line {first.lines[0]} is not a JSON object; JSON Lines has one object on each line")
    keys = list(first.columns)
    widths = vector_widths(list(first.columns.items()))

    def chunk(block: _Parsed) -> Chunk:
        for key in block.columns.keys() - keys:
            line = block.lines[block.columns[key].is_valid().to_pylist().index(True)]
            raise DataError(f"{name}, line {line} has the new key {key!r}; give the first line every key, if only null")
        columns = []
        for key, width in zip(keys, widths, strict=True):
            cells = block.columns.get(key, pa.nulls(len(block.lines)))
            columns += [cells] if key in block.mixed and not width else plain_columns([(key, cells)], [width])
        return Chunk(columns, f"{name}, line", block.lines, block.faults)

    return Table(name, spread_names(list(first.columns.items()), widths), map(chunk, chain([first], parsed)))


def _parsed(blocks: Iterator[str], name: str) -> Iterator[_Parsed]:
    line = 1
    for block in blocks:
        data, lines = utf8(block, name, line), split_lines(block)
        filled = np.flatnonzero(~np.fromiter(map(str.isspace, lines), bool))
        if len(filled):
            columns = _by_arrow(data, len(filled))
            numbers = line + filled
            yield _Parsed(columns, set(), numbers, {}) if columns else _by_line([lines[at] for at in filled], numbers)
        line += len(lines)


def _by_arrow(data: bytes, count: int) -> dict[str, Any] | None:
    """None where Arrow refuses the block, or would round a long integer or respell a date."""
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data), whole)
        keys = table.column_names
        if dates := [(field.name, pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)]:
            as_typed = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
            table = pyarrow.json.read_json(pa.BufferReader(data), whole, as_typed)
    except pa.ArrowInvalid:
        return None
    columns = {key: pa.concat_arrays(table[key].chunks) for key in keys}
    rounded = any((np.abs(to_floats(cells)) >= 2**53).any() for cells in columns.values() if cells.type == pa.float64())
    nested_dates = any("timestamp[" in str(cells.type) for cells in columns.values())
    return None if rounded or nested_dates or len(table) != count else columns


def _by_line(lines: list[str], numbers: Ints) -> _Parsed:
    block, records = _Parsed({}, set(), numbers, {}), []
    for position, line in enumerate(lines):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            block.faults[position] = " is not a JSON object; mend it, or give --skip-bad-rows"
        records.append(record if isinstance(record, dict) else {})
    for key in dict.fromkeys(chain.from_iterable(records)):
        values = [record.get(key) for record in records]
        try:
            block.columns[key] = pa.array(values)
        except (pa.ArrowException, OverflowError):
            block.columns[key] = pa.array([as_text(value) for value in values], pa.string())
            block.mixed.add(key)
    return block
