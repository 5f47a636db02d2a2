"""Rows on their way from the input to a shard, in scratch files that any worker can read.

They are Arrow streams and not pickles, so that being able to write to the folder is not being able to run code.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kdstore.base.arrays import Array, Ints
from kdstore.base.atomic import storage_errors
from kdstore.base.column import Column
from kdstore.interface.source import Batch


class Block(NamedTuple):
    path: Path
    offset: int
    points: int


def fresh_path(scratch: Path) -> Path:
    """An empty file, no more open than the folder. Each attempt at a task gets its own, so two attempts never meet."""
    path = scratch / secrets.token_hex(8)
    with storage_errors(f"write in {scratch.parent}"):
        path.touch(scratch.stat().st_mode & 0o666, exist_ok=False)
    return path


class BlockFile:
    def __init__(self, path: Path, file: Any) -> None:
        self._path, self._file = path, file

    def write(self, table: Any) -> Block:
        offset = self._file.tell()
        with pa.ipc.new_stream(self._file, table.schema) as stream:
            stream.write_table(table)
        return Block(self._path, offset, len(table))


@contextmanager
def new_block_file(scratch: Path) -> Iterator[BlockFile]:
    path = fresh_path(scratch)
    with storage_errors(f"write in {scratch.parent}"), pa.OSFile(bytes(path), "wb") as file:
        yield BlockFile(path, file)


def as_table(points: Array, rows: Ints, cells: dict[str, Any]) -> Any:
    """`points` is in C order. The cells' names may be anything, so columns are told apart by position."""
    packed = pa.Array.from_buffers(pa.binary(points[0].nbytes), len(points), [None, pa.py_buffer(points)])
    columns = [packed, Column("int", rows).to_arrow(), *cells.values()]
    return pa.Table.from_arrays(columns, ["", "", *cells])


def read_block(block: Block, dtype: str, sparsely: bool = False) -> Batch:
    """`sparsely` maps the block, so that only what is used of it is read."""
    opener = pa.memory_map if sparsely else pa.OSFile
    with storage_errors(f"read {block.path}"), opener(bytes(block.path)) as file:
        file.seek(block.offset)
        table = pa.ipc.open_stream(file).read_all()
    packed, rows, *cells = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
    points = np.frombuffer(packed.buffers()[1], np.uint8, len(packed) * packed.type.byte_width).view(dtype)
    named = dict(zip(table.column_names[2:], cells, strict=True))
    return Batch(points.reshape(len(packed), -1), named, Column.from_arrow(rows).values)
