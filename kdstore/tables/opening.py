"""Opening any input as a Table. Each format's library is imported only when a file needs it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from kdstore.base.atomic import storage_errors
from kdstore.errors import DataError, KdstoreError, UsageError
from kdstore.tables.formats.index import IndexInput
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.recognition import HDF5_SIGNATURE, HEAD_BYTES, ZIP, recognise, recognise_zip
from kdstore.tables.options import ReadOptions
from kdstore.tables.streams import decompressed, peek, seekable
from kdstore.tables.table import Chunk, Table

# Each format's module in `formats`, where that has another name. Every one has a function `read`.
_MODULES = {"csv": "delimited", "geojson": "json", "xlsx": "spreadsheet", "npz": "npy", "pts": "xyz"}
_MODULES |= dict.fromkeys(("gpkg", "shapefile"), "gis")
_WITH_PARTS = ("npz", "hdf5", "xlsx", "gpkg", "shapefile", "fits")
_MOST_NAMES = 20


def inputs_of(data: Any) -> list[Any]:
    """One input or several, as a list; a missing file is refused before any is read."""
    inputs = list(data) if isinstance(data, list | tuple) else [data]
    if not inputs or sum(isinstance(item, str) and item == "-" for item in inputs) > 1:
        raise UsageError("give at least one input, and standard input only once")
    for item in inputs:
        file_size(item)
    return inputs


def locate(item: Any) -> tuple[Path | None, str | None]:
    """(file, the array, sheet or layer named after a colon). No file for standard input or a table in memory."""
    if not isinstance(item, str | os.PathLike) or item == "-":
        return None, None
    text = os.fspath(item)
    if not os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        for colon in re.finditer(":", text):
            if os.path.isfile(text[: colon.start()]):  # noqa: PTH113
                return Path(text[: colon.start()]), text[colon.end() :]
    return Path(text), None


def is_shared_file(item: Any) -> bool:
    """Whether another process could open the input too, which a pipe or a table in memory rules out."""
    path, _ = locate(item)
    return path is not None and path.is_file() and not str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))


def can_reopen(item: Any) -> bool:
    """Whether an input can be read a second time, which a pipe or a stream of batches cannot."""
    return is_shared_file(item) if isinstance(item, str | os.PathLike) else hasattr(item, "__len__")


def file_size(item: Any) -> int:
    path, _ = locate(item)
    with storage_errors(f"read {path}"):
        return path.stat().st_size if path else 0


def expected_total(inputs: list[Any], first: Table) -> int | None:
    """An estimate of the rows in all the inputs, from those in the first."""
    sizes = [max(1, file_size(item)) for item in inputs]
    return first.expected_rows and first.expected_rows * sum(sizes) // sizes[0]


def is_hdf5(path: Path) -> bool:
    with storage_errors(f"read {path}"), path.open("rb") as file:
        return bool(re.match(HDF5_SIGNATURE, file.read(8)))


def names_of(inputs: list[Any]) -> tuple[str, ...]:
    """To record in an index, where every caller of a server can read them: without folders, and not too many."""
    names = [_name(locate(item)[0] or item).encode(errors="replace").decode() for item in inputs[:_MOST_NAMES]]
    more = [f"{len(inputs) - _MOST_NAMES:,} more"] if len(inputs) > _MOST_NAMES else []
    return (*(Path(name).name for name in names), *more)


@contextmanager
def open_stream(item: str | os.PathLike[str]) -> Iterator[tuple[IO[bytes], str]]:
    """A file or "-", decompressed, and its name."""
    with _reading(_name(item)), ExitStack() as stack:
        yield _stream(None if item == "-" else Path(item), stack), _name(item)


@contextmanager
def open_table(item: Any, options: ReadOptions) -> Iterator[Table]:
    """`item` is a path, "-", a table in memory, or an `IndexInput`."""
    (path, part), name = locate(item), _name(item)
    with ExitStack() as stack:
        with _reading(name):
            if path or isinstance(item, str):
                table = _read(Input(_stream(path, stack), name, path, part, options, stack))
            elif isinstance(item, IndexInput):
                table = item.table()
            else:
                from kdstore.tables.formats.frames import read_frame

                table = read_frame(item)
        table.chunks = _guarded(table.chunks, name)
        yield table


def _name(item: Any) -> str:
    if isinstance(item, str | os.PathLike):
        return "standard input" if item == "-" else os.fspath(item)
    return item.name if isinstance(item, IndexInput) else "the table"


def _stream(path: Path | None, stack: ExitStack) -> IO[bytes]:
    return decompressed(stack.enter_context(path.open("rb")) if path else sys.stdin.buffer, stack)


def _read(given: Input) -> Table:
    head, stream = peek(given.stream, HEAD_BYTES)
    kind = given.options.input_format or recognise(head, given.path, given.name, given.options.encoding)
    if kind == ZIP:
        stream = seekable(stream, given.resources)
        kind = recognise_zip(stream, given.name)
    if given.part is not None and kind not in _WITH_PARTS:
        raise UsageError(f"{given.name}: a {kind} file has no parts to name after a colon")
    reader = import_module(f"kdstore.tables.formats.{_MODULES.get(kind, kind)}")
    return reader.read(replace(given, stream=stream, options=replace(given.options, input_format=kind)))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file, with no common base."""
    try:
        with storage_errors(f"read {name}"):
            yield
    except (KdstoreError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"cannot read {name}: {str(error).strip()[:200] or type(error).__name__}") from error


def _guarded(chunks: Iterator[Chunk], name: str) -> Iterator[Chunk]:
    with _reading(name):
        yield from chunks
