"""NumPy's .npy and .npz files, which are read and never mapped."""

import zipfile
from dataclasses import replace

import numpy as np
from numpy.lib import format as npy

from kdstore.base.arrays import Array
from kdstore.errors import DataError
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.matrix import array_table
from kdstore.tables.table import Table


def read(given: Input) -> Table:
    if given.options.input_format == "npz":
        archive = given.resources.enter_context(zipfile.ZipFile(given.seekable()))
        arrays = [entry.removesuffix(".npy") for entry in archive.namelist() if entry.endswith(".npy")]
        member = archive.open(given.chosen_part(arrays, "array") + ".npy")
        given = replace(given, stream=given.resources.enter_context(member))
    version = npy.read_magic(given.stream)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(given.stream)
    if dtype.hasobject:
        raise DataError(f"{given.name} holds Python objects, which are unsafe to load; save an array of numbers")
    if version >= (3, 0) and dtype.names:  # which differs from version 2 only in having its header in UTF-8
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    file = given.seekable() if by_column else given.stream
    origin = file.tell() if by_column else 0

    def fill(values: Array) -> None:
        if file.readinto(values.reshape(-1).view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise DataError(f"{given.name} is cut short: it should hold an array of shape {shape}")

    def rows(start: int, stop: int) -> Array:
        values = np.empty((stop - start, *shape[1:]), dtype, "F" if by_column else "C")
        if by_column and values.ndim == 2:
            for column, cells in enumerate(values.T):
                file.seek(origin + (column * shape[0] + start) * dtype.itemsize)
                fill(cells)
        else:
            fill(values)
        return values

    return array_table(given.name, shape, dtype, rows)
