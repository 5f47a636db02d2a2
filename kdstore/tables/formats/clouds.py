"""Point clouds: LAS, LAZ and PLY."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np

from kdstore.base.arrays import spans
from kdstore.errors import DataError, import_extra
from kdstore.tables.formats.typed import Columns, numpy_column, record_columns, typed_table
from kdstore.tables.table import Table, chunk_rows


def read_las(stream: IO[bytes], name: str, stack: ExitStack) -> Table:
    laspy = import_extra("laspy", "cloud", "reading LAS and LAZ")
    reader = stack.enter_context(laspy.open(stream, closefd=False))
    layout, count = reader.header.point_format, reader.header.point_count
    # X, Y and Z are the stored integers; x, y and z have the file's scale and offset applied.
    fields = [field.lower() if field in ("X", "Y", "Z") else field for field in layout.dimension_names]

    def pieces() -> Iterator[Columns]:
        seen = 0
        for points in reader.chunk_iterator(chunk_rows(layout.size)):
            seen += len(points)
            yield [(field, numpy_column(np.asarray(points[field]))) for field in fields]
        if seen != count:
            raise DataError(f"{name} is cut short: it has {seen:,} of its {count:,} points")

    return typed_table(name, pieces(), count, "cloud")


def read_ply(stream: IO[bytes], name: str) -> Table:
    """plyfile maps a binary file's vertices, and loads a text file's."""
    ply = import_extra("plyfile", "cloud", "reading PLY").PlyData.read(stream, mmap="r")
    if "vertex" not in ply:
        raise DataError(f"{name} has no vertices")
    vertices = ply["vertex"].data

    def piece(start: int, stop: int) -> Columns:
        if not isinstance(vertices, np.memmap):
            return record_columns(vertices[start:stop])
        stream.seek(vertices.offset + start * vertices.itemsize)  # read, so that no page stays resident
        return record_columns(np.frombuffer(stream.read((stop - start) * vertices.itemsize), vertices.dtype))

    parts = spans(len(vertices), chunk_rows(vertices.itemsize))
    return typed_table(name, (piece(*part) for part in parts), len(vertices), "cloud")
