"""The vertices of a PLY file. plyfile maps those of a binary file, and loads those of a text file."""

import warnings

import numpy as np

from kdstore.base.arrays import spans
from kdstore.errors import DataError, import_extra
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.typed import Piece, cloud_table, record_piece
from kdstore.tables.table import Table, chunk_rows


def read(given: Input) -> Table:
    plyfile, stream = import_extra("plyfile", "cloud", "reading PLY"), given.seekable()
    with warnings.catch_warnings(action="ignore"):  # NumPy's, about an empty list
        ply = plyfile.PlyData.read(stream, mmap="r")
    if "vertex" not in ply:
        raise DataError(f"{given.name} has no vertices")
    vertices = ply["vertex"].data

    def piece(start: int, stop: int) -> Piece:
        if not isinstance(vertices, np.memmap):
            return record_piece(vertices[start:stop])
        stream.seek(vertices.offset + start * vertices.itemsize)  # read, so that no page stays resident
        return record_piece(np.frombuffer(stream.read((stop - start) * vertices.itemsize), vertices.dtype))

    parts = spans(len(vertices), chunk_rows(vertices.itemsize))
    return cloud_table(given.name, (piece(*part) for part in parts), len(vertices))
