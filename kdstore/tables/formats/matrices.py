"""Arrays in .npy, .npz and HDF5 files. Plain numbers are read without Arrow, and never mapped."""

import math
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kdstore.base.arrays import Array, spans
from kdstore.errors import DataError, UsageError
from kdstore.tables.names import listed
from kdstore.tables.streams import seekable
from kdstore.tables.table import Chunk, Table, chunk_rows


def read_npy(stream: IO[bytes], name: str, stack: ExitStack) -> Table:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(stream)
    if dtype.hasobject:
        raise DataError(f"{name} holds Python objects, which are unsafe to load; save an array of numbers")
    file = seekable(stream, stack) if by_column else stream
    origin = file.tell() if by_column else 0

    def fill(values: Array) -> None:
        if file.readinto(values.reshape(-1).view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise DataError(f"{name} is cut short: it should hold an array of shape {shape}")

    def rows(start: int, stop: int) -> Array:
        values = np.empty((stop - start, *shape[1:]), dtype, "F" if by_column else "C")
        if by_column and values.ndim == 2:
            for column, cells in enumerate(values.T):
                file.seek(origin + (column * shape[0] + start) * dtype.itemsize)
                fill(cells)
        else:
            fill(values)
        return values

    return _table(name, shape, dtype, rows)


def read_npz(stream: IO[bytes], name: str, member: str | None, stack: ExitStack) -> Table:
    archive = stack.enter_context(zipfile.ZipFile(stream))
    arrays = [entry.removesuffix(".npy") for entry in archive.namelist() if entry.endswith(".npy")]
    return read_npy(stack.enter_context(archive.open(_chosen(arrays, member, name) + ".npy")), name, stack)


def read_hdf5(stream: IO[bytes], name: str, member: str | None, stack: ExitStack) -> Table:
    import h5py

    file = stack.enter_context(h5py.File(stream, "r"))
    dataset = file.get(member) if member else None
    if not isinstance(dataset, h5py.Dataset):
        paths: list[str] = []
        file.visititems(lambda path, item: paths.append(f"/{path}") if isinstance(item, h5py.Dataset) else None)
        dataset = file[_chosen(paths, member, name)]
    # Whole HDF5 chunks at a time, or a compressed one would be unpacked again for each of its parts.
    step = dataset.chunks[0] if dataset.chunks else 1
    return _table(name, dataset.shape or (), dataset.dtype, lambda start, stop: dataset[start:stop], step)


def _chosen(arrays: Sequence[str], member: str | None, name: str) -> str:
    if member in arrays or (member is None and len(arrays) == 1):
        return member or arrays[0]
    if not arrays:
        raise DataError(f"{name} holds no array")
    raise UsageError(f"{name}: choose one of the arrays {listed(arrays)}, as in FILE:{arrays[0]}")


def _table(name: str, shape: tuple[int, ...], dtype: Any, rows: Callable[[int, int], Array], step: int = 1) -> Table:
    if len(shape) not in ((1,) if dtype.names else (1, 2)) or 0 in shape[1:]:
        raise DataError(f"{name} has the shape {shape}; points need (count, dimensions)")
    width = math.prod(shape[1:])
    parts = spans(shape[0], max(1, chunk_rows(width * dtype.itemsize) // step) * step)
    if dtype.names:
        from kdstore.tables.formats.typed import record_columns, typed_table

        return typed_table(name, (record_columns(rows(*part)) for part in parts), shape[0])
    if dtype.kind not in "fiub":
        raise DataError(f"{name} holds {dtype}, not real numbers")
    chunks = (Chunk(rows(*part).reshape(-1, width).T, f"{name}, row", range(*part)) for part in parts)
    return Table(name, width, chunks, shape[0], "array")
