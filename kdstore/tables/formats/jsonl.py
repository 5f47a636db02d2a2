"""JSON Lines: one object a line. The keys of the first few megabytes are the columns."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from kdstore.base.arrow import to_floats
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.objects import Objects, is_feature, objects_of, objects_table
from kdstore.tables.formats.text import split_lines, utf8
from kdstore.tables.table import LONGITUDE_LATITUDE, Table


def read(given: Input) -> Table:
    blocks = given.blocks()
    head = next(blocks, "")
    crs = LONGITUDE_LATITUDE if is_feature(_parsed(head.lstrip().partition("\n")[0])) else None
    return objects_table(given.name, "line", _objects(chain([head], blocks), given.name), None, crs)


def _objects(blocks: Iterator[str], name: str) -> Iterator[Objects]:
    line = 1
    for block in blocks:
        data, lines = utf8(block, name, line), split_lines(block)
        filled = np.flatnonzero(~np.fromiter(map(str.isspace, lines), bool))
        if len(filled) and (columns := _by_arrow(data, len(filled))):
            yield Objects(columns, set(), line + filled, {})
        elif len(filled):
            yield objects_of([_parsed(lines[row]) for row in filled], line + filled)
        line += len(lines)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line.lstrip("\x1e"))  # which starts each line of a GeoJSON sequence
    except (ValueError, RecursionError):
        return None


def _by_arrow(data: bytes, count: int) -> dict[str, Any] | None:
    """None where Arrow refuses the block, or would not keep a cell as it was typed."""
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
    return columns if len(table) == count and all(map(_is_exact, columns.values())) else None


def _is_exact(cells: Any) -> bool:
    """Arrow rounds a long integer beside a fraction, and gives all nested objects the same keys."""
    items = cells.flatten() if pa.types.is_list(cells.type) else cells
    if items.type == pa.float64():
        return not (np.abs(to_floats(items)) >= 2**53).any()
    return not pa.types.is_nested(items.type) and not pa.types.is_timestamp(items.type)
