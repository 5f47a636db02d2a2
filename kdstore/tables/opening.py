"""Opening any input as a Table. Each format's library is imported only when a file needs it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from kdstore.base.atomic import storage_errors
from kdstore.errors import DataError, KdstoreError, UsageError
from kdstore.tables.options import ReadOptions
from kdstore.tables.streams import COMPRESSED_SUFFIXES, decompressed, is_plain_file, peek, seekable
from kdstore.tables.table import Chunk, Table

_SIGNATURES = {
    "parquet": rb"PAR1\x15",
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04.{26}[^\x00]*?\.npy",
    "xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "hdf5": rb"\x89HDF",
    "las": rb"LASF.{20}\x01",
    "ply": rb"ply\s+format",
    "jsonl": rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"',
}
_SUFFIXES = {".ndjson": "jsonl", ".json": "jsonl", ".h5": "hdf5", ".laz": "las"}
_SUFFIXES |= {f".{name}": name for name in _SIGNATURES}


def inputs_of(data: Any) -> list[Any]:
    """One input or several, as a list; a missing file is refused before any is read."""
    inputs = list(data) if isinstance(data, list | tuple) else [data]
    if not inputs or sum(isinstance(item, str) and item == "-" for item in inputs) > 1:
        raise UsageError("give at least one input, and standard input only once")
    for item in inputs:
        file_size(item)
    return inputs


def locate(item: Any) -> tuple[Path | None, str | None]:
    """(file, the array or sheet named after a colon). No file for standard input or a table in memory."""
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
        return bool(re.match(_SIGNATURES["hdf5"], file.read(8)))


@contextmanager
def open_table(item: Any, options: ReadOptions) -> Iterator[Table]:
    """`item` is a path, "-", a data frame or an Arrow table."""
    path, member = locate(item)
    name = os.fspath(item) if path else "standard input" if isinstance(item, str) else "the table"
    with ExitStack() as stack:
        with _reading(name):
            if path or isinstance(item, str):
                stream = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
                table = _read(decompressed(stream, stack), name, member, _by_suffix(path), options, stack)
            else:
                from kdstore.tables.formats.typed import read_frame

                table = read_frame(item)
        table.chunks = _guarded(table.chunks, name)
        yield table


def _by_suffix(path: Path | None) -> str:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes if path else ()) if suffix not in COMPRESSED_SUFFIXES]
    return _SUFFIXES.get(suffixes[-1], "csv") if suffixes else "csv"


def _read(
    stream: IO[bytes], name: str, member: str | None, usual: str, options: ReadOptions, stack: ExitStack
) -> Table:
    head, stream = peek(stream, 256)
    signed = (kind for kind, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL))
    kind = options.input_format or next(signed, usual)
    if member is not None and kind not in ("npz", "hdf5", "xlsx"):
        raise UsageError(f"{name}: only an HDF5, .npz or .xlsx file has parts to name after a colon")
    if kind in ("csv", "jsonl"):
        from kdstore.tables import text
        from kdstore.tables.formats import delimited, jsonl

        blocks = text.text_blocks(stream, name, options.encoding)
        size = os.fstat(stream.fileno()).st_size if is_plain_file(stream) else None
        return (
            delimited.read_delimited(blocks, name, size, options) if kind == "csv" else jsonl.read_jsonl(blocks, name)
        )
    if kind in ("npy", "npz", "hdf5"):
        from kdstore.tables.formats import matrices

        if kind == "npy":
            return matrices.read_npy(stream, name, stack)
        return (matrices.read_npz if kind == "npz" else matrices.read_hdf5)(
            seekable(stream, stack), name, member, stack
        )
    stream = seekable(stream, stack)
    if kind == "xlsx":
        from kdstore.tables.formats.spreadsheet import read_sheet

        return read_sheet(stream, name, member, options)
    from kdstore.tables.formats import clouds, typed

    if kind == "parquet":
        return typed.read_parquet(stream, name)
    return clouds.read_las(stream, name, stack) if kind == "las" else clouds.read_ply(stream, name)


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
