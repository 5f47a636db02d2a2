"""Parquet, with what pandas and GeoParquet write into its metadata."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from kdstore.base.arrow import from_numpy, to_floats
from kdstore.errors import import_extra
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.typed import Piece, arrow_pieces, typed_table
from kdstore.tables.table import CHUNK_BYTES, LONGITUDE_LATITUDE, Table, chunk_rows

_DICTIONARY_BYTES, _CODE_BYTES = 2**22, 4  # at the most, in a column that is all codes for a dictionary's entries


def read(given: Input) -> Table:
    stream = given.seekable()
    plain = pyarrow.parquet.ParquetFile(stream)
    about = plain.metadata
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    file = pyarrow.parquet.ParquetFile(
        stream, metadata=about, read_dictionary=_repeated_texts(groups), buffer_size=CHUNK_BYTES // 16, pre_buffer=False
    )
    row_bytes = max([8 * about.num_columns, *(group.total_byte_size // max(1, group.num_rows) for group in groups)])
    batches = file.iter_batches(chunk_rows(row_bytes), use_threads=False)
    return arrow_table(given.name, plain.schema_arrow, batches, about.num_rows)


def _repeated_texts(groups: list[Any]) -> list[str]:
    """The columns whose size in the file says nothing of their text's. They are spelled out only a chunk at a time."""
    columns = (group.column(number) for group in groups for number in range(group.num_columns))
    return sorted(
        {
            column.path_in_schema
            for column in columns
            if column.physical_type == "BYTE_ARRAY"
            and column.has_dictionary_page
            and "." not in column.path_in_schema
            and column.total_uncompressed_size < _DICTIONARY_BYTES + _CODE_BYTES * column.num_values
        }
    )


def arrow_table(name: str, schema: Any, batches: Iterable[Any], count: int | None) -> Table:
    pieces, geometry, crs = arrow_pieces(schema, batches), None, None
    if geo := json.loads((schema.metadata or {}).get(b"geo", b"null")):
        geometry = geo["primary_column"]
        crs = geo["columns"][geometry].get("crs", LONGITUDE_LATITUDE)  # null stands for an unknown one
        crs = json.dumps(crs) if isinstance(crs, dict) else crs
        pieces = ([(key, _as_wkb(cells) if key == geometry else cells) for key, cells in piece] for piece in pieces)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    for counted in (each for each in index if isinstance(each, dict) and each.get("name") is not None):
        if count is not None and len(range(counted["start"], counted["stop"], counted["step"])) == count:
            pieces = _with_range(pieces, counted)
    names = [str(each["name"]) if isinstance(each, dict) else each for each in index]
    return typed_table(name, pieces, count, geometry=geometry, crs=crs, identifiers=names)


def _with_range(pieces: Iterable[Piece], index: dict[str, Any]) -> Iterator[Piece]:
    """pandas stores an index of evenly spaced numbers only as its ends."""
    start = index["start"]
    for piece in pieces:
        values = start + index["step"] * np.arange(len(piece[0][1]))
        start += index["step"] * len(values)
        yield [*piece, (str(index["name"]), from_numpy(values))]


def _as_wkb(cells: Any) -> Any:
    """GeoParquet may also hold a point as a struct of its coordinates."""
    cells = getattr(cells, "storage", cells)
    if not pa.types.is_struct(cells.type):
        return cells
    shapely = import_extra("shapely", "geo", "reading GeoParquet")
    axes = [to_floats(values) for field, values in zip(cells.type, cells.flatten(), strict=True) if field.name != "m"]
    return pa.array(shapely.to_wkb(shapely.points(*axes)), pa.binary(), mask=np.isnan(axes[0]))
